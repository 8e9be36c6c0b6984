import { Batcher } from '../../base/async/batcher.ts';
import { allOf, type Eventual } from '../../base/async/eventual.ts';
import { defined } from '../../base/errors.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { ifLocked } from '../../commit/locks.ts';
import { appendToList, readList } from '../../commit/paged-list.ts';
import { hasEnded, type Row, referenceTo } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import type { FeatureContext } from '../feature.ts';
import type { ResolverContext } from './resolver.ts';
import { DependencyResolver } from './resolver.ts';
import { type DependencyState, dependencyStateOf, endedBadly, REFERENCES_IN_A_PAGE } from './state.ts';

/** Notes dependants on their dependencies, whose endings then notify them. */
export class Linker {
  /** One batch is under way at a time, so that the dependants of one operation share a write and do not race for it. */
  readonly #batcher: Batcher<Row, Row | undefined, Eventual<Row | undefined>>;

  constructor(context: FeatureContext) {
    const { connections, isTestKit } = context;
    this.#batcher = new Batcher<Row, Row | undefined, Eventual<Row | undefined>>({
      inFlight: 1,
      isEager: isTestKit,
      weigh: () => 1 / BATCH_WRITES,
      send: async (dependants) => {
        const store = (await connections.store()).noWait;
        // After a lock each is tried by itself, so that only those that need the locked row fail. Their tasks link them later.
        const linkEach = (): Promise<Row | undefined>[] =>
          dependants.map((dependant) => linkAll(store, context, [dependant]).then(([row]) => row));
        return linkAll(store, context, dependants).catch(ifLocked(linkEach));
      },
    });
  }

  /** Resolves to the dependant's row afterwards. It has moved on if its dependencies had ended already. */
  link(dependant: Row): Promise<Row | undefined> {
    return this.#batcher.add(dependant);
  }
}

async function linkAll(store: StoreGateway, context: ResolverContext, dependants: Row[]): Promise<(Row | undefined)[]> {
  const resolver = new DependencyResolver(store, context);
  /** For a dependant, the reference of a dependency that has ended badly. */
  const failures = new Map<Row, string>();
  /** The dependants whose only dependency was linked before its end. That ending will notify them, so they need no look now. */
  const willBeNotified = new Set<Row>();
  /** By the reference of a dependency, the dependants that are still to be noted on it. */
  const pending = new Map<string, Row[]>();

  const flush = async (): Promise<void> => {
    const references = [...pending.keys()];
    await store.mapReferenced(references, async (dependency, index) => {
      const reference = defined(references[index]);
      const waiting = defined(pending.get(reference));
      const row =
        dependency && (await addDependants(store, dependency, waiting.map(referenceTo), waiting.some(watchesAll)));
      if (row) resolver.remember(row);
      for (const dependant of waiting) {
        if (!row || endedBadly(row.state)) failures.set(dependant, reference);
        else if (!hasEnded(row.state) && dependant.features?.after?.length === 1) willBeNotified.add(dependant);
      }
    });
    pending.clear();
  };
  const note = (references: readonly string[], dependant: Row): void => {
    for (const reference of references) pending.get(reference)?.push(dependant) ?? pending.set(reference, [dependant]);
  };
  for (const dependant of dependants) {
    const { after, met } = dependencyStateOf(dependant);
    // Most lists are short, and reading those as `readList` does would cost more than linking them.
    if (!after?.pages) note(after?.tail.slice(met) ?? [], dependant);
    else {
      for await (const references of readList(store, after, met)) {
        note(references, dependant);
        if (pending.size >= BATCH_WRITES) await flush();
      }
    }
  }
  await flush();
  return allOf(
    dependants.map((dependant) =>
      willBeNotified.has(dependant) ? dependant : resolver.resolve(dependant, failures.get(dependant)),
    ),
  );
}

/**
 * An operation with a short list of dependencies watches them all. One with a long list watches only one unfinished
 * dependency at a time, so that a fan-in is not woken by every ending.
 */
function watchesAll({ features }: Row): boolean {
  return !features?.after?.pages;
}

/** Resolves to the dependency's row as written, or to undefined if it has been deleted meanwhile. */
export function addDependants(
  store: StoreGateway,
  dependency: Row,
  references: readonly string[],
  isWatched: boolean,
): Promise<Row | undefined> {
  return store.update(dependency, (row) => {
    if (row.position !== dependency.position) return undefined;
    const { dependants: known, watched } = dependencyStateOf(row);
    const added = references.filter((reference) => !known?.tail.includes(reference));
    const { list, writes } = appendToList(known, added, REFERENCES_IN_A_PAGE);
    return { row: withFeatureState<DependencyState>(row, { dependants: list, watched: isWatched || watched }), writes };
  });
}
