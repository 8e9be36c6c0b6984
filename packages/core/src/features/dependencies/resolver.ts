import { Lazy } from '../../base/async/lazy.ts';
import { defined } from '../../base/errors.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { readList } from '../../commit/paged-list.ts';
import { learnFromWorkers, liveLeases } from '../../jobs/processes.ts';
import { end } from '../../model/end.ts';
import { isBlocked } from '../../model/feature-state.ts';
import { revise } from '../../model/next-row.ts';
import { hasEnded, idIn, type Row, referenceTo, type State } from '../../model/row.ts';
import { reschedule, withFeatureState } from '../../model/transitions.ts';
import { updateRow } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';
import { type DependencyState, dependencyStateOf, endedBadly } from './state.ts';

export type ResolverContext = Pick<FeatureContext, 'events' | 'registry'>;

/** What a dependant needs to know of one dependency. */
interface DependencyStatus {
  readonly state: State | 'deleted';
  readonly finishedAt: number;
  /** Whether its dependants will be notified when it finishes. */
  readonly watched: boolean;
}

function statusOf(row: Row | undefined): DependencyStatus {
  return {
    state: row?.state ?? 'deleted',
    finishedAt: row?.finishedAt ?? 0,
    watched: !!dependencyStateOf(row).watched,
  };
}

/**
 * Moves dependants on, by what the rows of their dependencies say. A dependant stores how many of its dependencies, from
 * the first, it has seen end, and reads on from there. So a repeat does no harm, and a fan-in takes linear time.
 */
export class DependencyResolver {
  /** By reference. It is a cache, because the dependants of one batch often await the same operation. */
  readonly #statuses = new Map<string, DependencyStatus | Promise<unknown>>();
  readonly #leases = new Lazy(() => liveLeases(this.store));

  constructor(
    private readonly store: StoreGateway,
    private readonly context: ResolverContext,
  ) {}

  /** `failure` is the reference of a dependency that was seen to have ended badly. Resolves to the row as it is afterwards. */
  async resolve(dependant: Row, failure?: string): Promise<Row | undefined> {
    for (let row: Row | undefined = dependant; row; row = await this.store.readOne(row.id)) {
      const next = isBlocked(row.features) && !hasEnded(row.state) ? await this.#decide(row, failure) : undefined;
      if (!next) return row;
      if (!(await this.store.commit([updateRow(row, next)]))) continue;
      if (next.state === 'failed' || next.state === 'scheduled') this.context.events.entered(next);
      return next;
    }
    return undefined;
  }

  /** Saves reading a dependency again. One that has not ended is not kept, because it may end before it is needed. */
  remember(dependency: Row): void {
    if (hasEnded(dependency.state)) this.#statuses.set(referenceTo(dependency), statusOf(dependency));
  }

  async #decide(row: Row, failure: string | undefined): Promise<Row | undefined> {
    const { afterFailure, met = 0 } = dependencyStateOf(row);
    if (failure !== undefined && !afterFailure) {
      // The dependency may have been retried since.
      const { state } = defined((await this.#read([failure]))[0]);
      if (endedBadly(state)) return this.#fail(row, failure, state);
    }
    return this.#advance(row, met, row.shouldRunAt);
  }

  /** Reads the dependencies from the index `from` on, up to the first that has not ended. */
  async #advance(row: Row, from: number, earliest: number): Promise<Row | undefined> {
    const { after, met: storedMet = 0, afterFailure } = dependencyStateOf(row);
    let [met, dueAt] = [from, earliest];
    for await (const page of readList(this.store, after, met)) {
      // The reads start small, because most often the first dependency has not ended.
      for (let start = 0, count = 4; start < page.length; start += count, count = Math.min(count * 8, BATCH_WRITES)) {
        const references = page.slice(start, start + count);
        for (const [index, { state, finishedAt, watched }] of (await this.#read(references)).entries()) {
          const reference = defined(references[index]);
          if (endedBadly(state) && !afterFailure) return this.#fail(row, reference, state);
          if (state === 'deleted' || hasEnded(state)) [met, dueAt] = [met + 1, Math.max(dueAt, finishedAt)];
          // Any unfinished dependency can wake the dependant. The last is preferred, since it is likely to end last.
          else if (watched || (await this.#watch(after?.tail.at(-1))) || (await this.#watch(reference)))
            return met > storedMet ? withFeatureState(row, { met }) : undefined;
          // It has ended since it was read, so the cache is out of date.
          else return new DependencyResolver(this.store, this.context).#advance(row, met, dueAt);
        }
      }
    }
    // The deadline stays as it was, which `reschedule` would move.
    const unblocked = withFeatureState(row, { met });
    return revise(defined(reschedule(unblocked, dueAt)), { features: unblocked.features });
  }

  /** Has a dependency notify its dependants when it finishes. Resolves to false if it has ended already. */
  async #watch(reference: string | undefined): Promise<boolean> {
    if (reference === undefined) return false;
    for (;;) {
      const row = await this.store.readOne(idIn(reference));
      if (!row || referenceTo(row) !== reference || hasEnded(row.state)) return false;
      if (dependencyStateOf(row).watched) return true;
      if (await this.store.commit([updateRow(row, withFeatureState<DependencyState>(row, { watched: true }))]))
        return true;
    }
  }

  async #read(references: readonly string[]): Promise<DependencyStatus[]> {
    const unknown = references.filter((reference) => !this.#statuses.has(reference));
    if (unknown.length > 0) {
      const reading = this.store.mapReferenced(unknown, (row, index) => {
        this.#statuses.set(defined(unknown[index]), statusOf(row));
      });
      for (const reference of unknown) this.#statuses.set(reference, reading);
    }
    const cached = references.map((reference) => this.#statuses.get(reference));
    await Promise.all(new Set(cached.filter((status) => status instanceof Promise)));
    return references.map((reference) => this.#statuses.get(reference) as DependencyStatus);
  }

  async #fail(row: Row, dependency: string, state: DependencyStatus['state']): Promise<Row> {
    const { registry } = this.context;
    if (!registry.mayHaveOnFailure(row.policy)) learnFromWorkers(registry, (await this.#leases.get()).values());
    const message = `Its dependency ${idIn(dependency)} ${state === 'failed' ? state : `was ${state}`}.`;
    const error = { name: 'OperantError', code: 'DEPENDENCY_FAILED', message };
    return end(row, { kind: 'failed', error }, this.store.clock.now(), registry.mayHaveOnFailure(row.policy));
  }
}
