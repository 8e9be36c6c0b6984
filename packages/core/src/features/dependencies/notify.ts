import { BATCH_WRITES } from '../../commit/batching.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { dropList, readList } from '../../commit/paged-list.ts';
import { referenceTo } from '../../model/row.ts';
import type { NotifyTask } from './follow-ups.ts';
import type { ResolverContext } from './resolver.ts';
import { DependencyResolver } from './resolver.ts';
import { releaseRetained } from './retention.ts';
import { endedBadly } from './state.ts';

/** Acts on the endings of operations. An operation that awaits many of them is looked at once. */
export async function notifyDependants(
  store: StoreGateway,
  context: ResolverContext,
  tasks: readonly NotifyTask[],
): Promise<void> {
  const resolver = new DependencyResolver(store, context);
  /** By the reference of a dependant, a dependency of it that has ended badly, if one has. */
  const pending = new Map<string, string | undefined>();
  const flush = async (): Promise<void> => {
    await store.mapReferenced(
      [...pending.keys()],
      (row) => row && resolver.resolve(row, pending.get(referenceTo(row))).then(() => {}),
    );
    pending.clear();
  };
  for (const { of, outcome, dependants } of tasks) {
    for await (const references of readList(store, dependants)) {
      for (const reference of references) pending.set(reference, endedBadly(outcome) ? of : pending.get(reference));
      if (pending.size >= BATCH_WRITES) await flush();
    }
  }
  await flush();
  const untidy = tasks.filter(({ spares, outcome }) => spares || outcome === 'deleted');
  await Promise.all(untidy.map((task) => cleanUp(store, task)));
}

async function cleanUp(store: StoreGateway, { outcome, dependants, after, spares }: NotifyTask): Promise<void> {
  if (spares) await releaseRetained(store, after);
  if (outcome === 'deleted') await store.commitAll([...dropList(dependants), ...dropList(after)]);
}
