import { OperantError } from '../../base/errors.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import { isBlocked } from '../../model/feature-state.ts';
import { hasEnded, idIn, type Row, referenceTo, type State } from '../../model/row.ts';
import { type Filter, matches, parseFilter } from '../inspection/filter.ts';
import { select } from '../inspection/list.ts';
import { type Action, actOnRow, type ControlContext } from './actions.ts';
import { checkBulkFilter } from './bulk-filter.ts';

/** The states that each action applies to. They are in the order in which operations move, so one that moves on meanwhile is met later. */
const STATES_OF = {
  cancel: ['held', 'waiting', 'scheduled', 'queued', 'running'],
  retry: ['failed', 'canceled'],
  reschedule: ['held', 'waiting', 'scheduled', 'queued'],
  delete: ['held', 'waiting', 'scheduled', 'queued', 'failed', 'finished', 'canceled'],
} as const satisfies Record<string, readonly State[]>;

export type BulkVerb = keyof typeof STATES_OF;

/** The states that a bulk action goes through. Someone canceled those operations on purpose, so a retry takes them only if told to. */
export function statesFor(verb: BulkVerb, filter: Filter): State[] {
  if (verb === 'retry' && filter.state === undefined) return ['failed'];
  const { states } = parseFilter(filter, 0);
  // A failed operation can be canceled only if it blocks an ordered group, so those are not searched for each cancel.
  const withBlockers = verb === 'cancel' && (filter.group ?? filter.state ?? filter.blocking) !== undefined;
  const possible: readonly State[] = withBlockers ? [...STATES_OF.cancel, 'failed'] : STATES_OF[verb];
  return possible.filter((state) => states.includes(state));
}

/** Goes through the matching operations a page at a time. Resolves to how many it applied to. */
export async function actOnMany(
  context: ControlContext,
  verb: BulkVerb,
  filter: Filter,
  each: Action,
): Promise<number> {
  checkBulkFilter(`${verb}Many()`, filter);
  const store = await context.connections.store();
  const selection = { ...parseFilter(filter, store.clock.now()), states: statesFor(verb, filter) };
  const action: Action = (row, now) => (matches(row, selection) ? each(row, now) : undefined);
  let applied = 0;
  const applyTo = async (rows: readonly Row[]): Promise<void> => {
    applied += (await Promise.all(rows.map((row) => actOnRow(context, row, action)))).filter(Boolean).length;
  };
  const isDeferred = (row: Row): boolean => verb === 'retry' && isRetriedLast(row);
  const deferred: string[] = [];
  for await (const rows of select(store.driver, selection)) {
    deferred.push(...rows.filter(isDeferred).map(referenceTo));
    await applyTo(rows.filter((row) => !isDeferred(row)));
  }
  return applied + (await actOnReferences(context, deferred.sort(), action));
}

/** A dependant that is retried while its dependency is still failed would fail again. So those go last, oldest first. */
export function isRetriedLast(row: Row): boolean {
  return hasEnded(row.state) && isBlocked(row.features);
}

/** An operation that an action did not apply to. */
export interface Refusal {
  /** As it is now. Undefined if it is gone. */
  readonly row: Row | undefined;
  /** Set if a feature would not let it be retried. */
  readonly error?: OperantError | undefined;
}

/** Acts on exactly these operations, and on none that has taken the id of one since. Resolves to how many it applied to. */
export async function actOnReferences(
  context: ControlContext,
  references: readonly string[],
  action: Action,
  onRefusal?: (refusal: Refusal) => void,
): Promise<number> {
  const store = await context.connections.store();
  let applied = 0;
  const applyTo = async (start: Row): Promise<void> => {
    let [row, wasWanted] = [start, false];
    const own: Action = (current, now) => {
      row = current;
      const write = current.position === start.position ? action(current, now) : undefined;
      wasWanted = !!write;
      return write;
    };
    if (await actOnRow(context, start, own)) return void applied++;
    const isRelease = row.state === 'held';
    const refusal =
      onRefusal &&
      wasWanted &&
      (hasEnded(row.state) || isRelease) &&
      (await context.features.beforeActivation(row, { isRelease }));
    const error = refusal instanceof OperantError ? refusal : undefined;
    onRefusal?.({ row: row.position === start.position && (error || !wasWanted) ? row : undefined, error });
  };
  for (let offset = 0; offset < references.length; ) {
    const some = references.slice(offset, offset + BATCH_WRITES);
    const rows = await store.read(some.map(idIn));
    const same = rows.flatMap((row, index) => (row && referenceTo(row) === some[index] ? [row] : []));
    for (let gone = same.length; gone < rows.length; gone++) onRefusal?.({ row: undefined });
    for (const wave of inWaves(same)) await Promise.all(wave.map(applyTo));
    offset += rows.length;
  }
  return applied;
}

/** Cuts rows into waves, within which no row that has ended awaits another. */
function inWaves(rows: readonly Row[]): Row[][] {
  const waves: Map<string, Row>[] = [];
  for (const row of rows) {
    const [wave, after] = [waves.at(-1), isRetriedLast(row) ? row.features?.after : undefined];
    if (!wave || after?.pages || after?.tail.some((reference) => wave.has(reference))) waves.push(new Map());
    waves.at(-1)?.set(referenceTo(row), row);
  }
  return waves.map((wave) => [...wave.values()]);
}
