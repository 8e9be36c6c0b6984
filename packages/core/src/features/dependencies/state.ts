import { appendToList } from '../../commit/paged-list.ts';
import type { RowWithWrites } from '../../commit/row-update.ts';
import { type FeatureState, NO_FEATURE_STATE, type PagedList } from '../../model/feature-state.ts';
import { revise } from '../../model/next-row.ts';
import type { Row, State } from '../../model/row.ts';
import { referenceTo } from '../../model/row.ts';

/** Lists of dependencies and dependants have pages of this many references. */
export const REFERENCES_IN_A_PAGE = 64;

/** `after`, `met` and `spared` are in `FeatureState`, because the state machine reads them. */
export interface DependencyState extends FeatureState {
  /** On a dependant: it runs even if a dependency fails or is canceled. */
  readonly afterFailure?: 'run';
  /** On a dependant: pruning has retained a dependency for its sake, which it must release when it ends. */
  readonly spares?: true;
  /** On a dependency: the references of the operations that await it. */
  readonly dependants?: PagedList<string>;
  /** On a dependency: a dependant may be waiting for just this one. If none is, finishing notifies nobody. */
  readonly watched?: true;
}

export function dependencyStateOf(row: Row | undefined): DependencyState {
  return row?.features ?? NO_FEATURE_STATE;
}

/** The feature state of a new operation that another needs from the start. */
export function awaitedBy(dependant: Row): DependencyState {
  return { dependants: { length: 1, tail: [referenceTo(dependant)] } };
}

/** Makes a row that has not been stored yet wait for other operations. The writes must be committed with its own. */
export function awaiting(row: Row, references: readonly string[], afterFailure: 'run' | undefined): RowWithWrites {
  const { list, writes } = appendToList(undefined, references, REFERENCES_IN_A_PAGE);
  const features: DependencyState = { ...row.features, after: list, afterFailure };
  return { row: revise(row, { state: 'waiting', reasonCode: null, features }), writes };
}

/** Whether a dependency ended in a way that fails its dependants, unless they have `afterFailure: 'run'`. */
export function endedBadly(state: State | 'deleted'): boolean {
  return state === 'failed' || state === 'canceled' || state === 'deleted';
}
