import { isNotNil } from 'es-toolkit';
import type { AppLifetime, Service } from '../../base/async/app-lifetime.ts';
import { performance } from '../../base/async/node-timers.ts';
import { Pending } from '../../base/async/pending.ts';
import { within } from '../../base/async/waiting.ts';
import { checkInteger, checkKeys } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Logger } from '../../base/logger.ts';
import { parseDuration } from '../../base/time/duration.ts';
import type { Connections } from '../../commit/connections.ts';
import type { Events } from '../../commit/events.ts';
import { ifLocked, LOCKED_PAUSE_MS } from '../../commit/locks.ts';
import { briefRetries } from '../../commit/retries.ts';
import type { Registry } from '../../definition/registry.ts';
import { claimOperation } from '../../execution/claim.ts';
import type { CommitContext } from '../../execution/context.ts';
import {
  CLAIM,
  CLAIM_PREFIX,
  type ExternalClaimContext,
  recoverLapsedClaims,
} from '../../execution/external-claims.ts';
import { NOTE_CONSUMER_MS, noteConsumer } from '../../jobs/consumers.ts';
import { HeldJob } from '../../jobs/held-job.ts';
import { sendRecordedJobs } from '../../jobs/job-entries.ts';
import { pausedAmong, readQueues } from '../../jobs/queue-entries.ts';
import type { Limiter } from '../../limits/limiter.ts';
import { newId } from '../../model/ids.ts';
import type { Row } from '../../model/row.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import { READ_BYTES, sizeOf } from '../../ports/read-budget.ts';
import type { Write } from '../../ports/store.ts';
import type { Consumer, Job, Transport } from '../../ports/transport.ts';
import { putEntry } from '../../ports/writes.ts';
import { parseQueues } from '../../worker/options.ts';
import { Claim, type ClaimOptions, type WithClaimContext } from './claim.ts';

/** While a call waits, it also looks this often for claims that have lapsed, and for queues that are new or resumed. */
const LOOK_MS = 250;

export interface ClaimerDependencies {
  readonly connections: Connections;
  readonly lifetime: AppLifetime;
  readonly registry: Registry;
  readonly features: FeatureSet;
  readonly limiter: Limiter;
  readonly events: Events;
  readonly logger: Logger;
  readonly leaseMs: number;
}

interface Source {
  readonly consumer: Consumer;
  /** Shared by the calls that wait on this queue. */
  waiting: Promise<void> | undefined;
}

/** What one call has claimed so far, and what it asked for. */
interface Collection {
  readonly claims: Claim[];
  readonly count: number;
  readonly leaseMs: number;
  bytes: number;
}

/** `app.claim`: takes jobs from the transport as a worker would, and gives each operation a lease of its own. */
export class Claimer implements Service {
  readonly #sources = new Map<string, Source>();
  /** Counts the jobs asked for, so that the queues are asked in rotation. */
  #asked = 0;
  readonly #work = new Pending();
  #isStopped = false;
  /** By the list of queues that was asked for. */
  readonly #announcedAt = new Map<string, number>();

  constructor(private readonly dependencies: ClaimerDependencies) {}

  async claim(options: ClaimOptions): Promise<Claim[]> {
    checkKeys('claim()', options, ['queues', 'count', 'lease', 'wait']);
    const named = options.queues === undefined ? undefined : parseQueues(options.queues);
    const count = checkInteger('count', options.count ?? 1, 1, LIMITS.pageSize);
    const leaseMs = parseDuration('lease', options.lease ?? this.dependencies.leaseMs);
    checkInteger('lease, in milliseconds,', leaseMs, 1, Infinity);
    const deadline = performance.now() + parseDuration('wait', options.wait ?? 0);
    for (;;) {
      const [context, transport] = await Promise.all([this.#connect(), this.dependencies.connections.transport()]);
      const [entries] = await Promise.all([
        readQueues(context.store),
        recoverLapsedClaims(context),
        this.#announce(context, named, leaseMs),
      ]);
      if (this.#isStopped) return [];
      const paused = pausedAmong(entries);
      const sources = (named ?? [...entries.keys()])
        .filter((queue) => !paused.has(queue))
        .map((queue) => this.#sourceOf(transport, queue));
      const collection: Collection = { claims: [], count, leaseMs, bytes: 0 };
      await this.#collect(context, transport, sources, collection);
      const left = deadline - performance.now();
      if (collection.claims.length > 0 || left <= 0) return collection.claims;
      await within(Math.min(left, LOOK_MS), Promise.race(sources.map(awaitJob)));
    }
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all([...this.#sources.values()].map(({ consumer }) => consumer.close()));
    await within(LOOK_MS, this.#work.settled());
  }

  async #announce({ store }: CommitContext, queues: readonly string[] | undefined, leaseMs: number): Promise<void> {
    if (performance.now() - (this.#announcedAt.get(`${queues}`) ?? -Infinity) < NOTE_CONSUMER_MS) return;
    this.#announcedAt.set(`${queues}`, performance.now());
    await noteConsumer(store, queues, leaseMs);
  }

  async #connect(): Promise<ExternalClaimContext> {
    const { connections, features, limiter, events, leaseMs } = this.dependencies;
    const send = (jobs: readonly Job[]): Promise<void> => sendRecordedJobs(connections.transport(), jobs);
    return {
      store: await connections.store(),
      registry: await this.dependencies.registry.discover(),
      features,
      limiter,
      events,
      leaseMs,
      sendRecordedJobs: send,
    };
  }

  readonly #withContext: WithClaimContext = (work) =>
    this.dependencies.lifetime.call(async () => work(await this.#connect()));

  #sourceOf(transport: Transport, queue: string): Source {
    const source = this.#sources.get(queue) ?? { consumer: transport.consume(queue), waiting: undefined };
    this.#sources.set(queue, source);
    return source;
  }

  async #collect(
    context: ExternalClaimContext,
    transport: Transport,
    sources: Source[],
    collection: Collection,
  ): Promise<void> {
    const jobContext = {
      store: context.store,
      transport,
      logger: this.dependencies.logger,
      leaseMs: context.leaseMs,
      work: this.#work,
    };
    const open = [...sources];
    try {
      while (collection.claims.length < collection.count && open.length > 0 && collection.bytes < READ_BYTES) {
        const index = this.#asked++ % open.length;
        const [delivery] = (await open[index]?.consumer.take(1)) ?? [];
        if (delivery) await this.#claimFrom(context, new HeldJob(jobContext, delivery), collection);
        else open.splice(index, 1);
      }
    } catch (error) {
      // What is already claimed must reach the caller.
      if (collection.claims.length === 0) throw error;
    }
  }

  async #claimFrom(context: CommitContext, held: HeldJob, collection: Collection): Promise<void> {
    const { claims, count, leaseMs } = collection;
    const retries = briefRetries();
    const leave = (row: Row): undefined => void (held.job.permits || held.retryLater(row.id));
    const claimOne = async (row: Row): Promise<Row | undefined> => {
      // Undos and `onFailure` are the class's code, which only a worker runs.
      if (row.features?.cleanup) return leave(row);
      const leaseId = CLAIM_PREFIX + newId(context.store.clock.now());
      const writesWithClaim = (now: number): Write[] => [
        putEntry({ kind: CLAIM, key: leaseId, at: now + leaseMs, data: row.id }, 'any'),
      ];
      const claiming = claimOperation(context, { row, leaseId, retries, writesWithClaim });
      return claiming.catch(ifLocked(() => leave(row)));
    };
    while (held.left > 0 && claims.length < count) {
      const wanted = Math.min(count - claims.length, held.leftInPermit || held.left);
      const { rows, mustWait } = await held.peek(wanted);
      // The operations under a permit must not run side by side, unless they are the items of one batch.
      const most = !held.job.permits || rows[0]?.policy.batch ? rows.length : Number(!mustWait);
      if (held.job.permits && !held.isWithinPermit && rows[0]?.features?.cleanup)
        return held.release(held.left, LOCKED_PAUSE_MS);
      const outcomes = await Promise.all(rows.slice(0, most).map(claimOne));
      for (const claimed of outcomes.filter(isNotNil)) {
        collection.bytes += sizeOf(claimed);
        claims.push(new Claim(this.#withContext, claimed, leaseMs));
        context.events.emit('started', claimed);
      }
      if (!held.job.permits) held.advance(wanted);
      else {
        const sample = (await held.returnToLane()) ?? rows[0];
        if (sample) await context.limiter.check(sample);
      }
    }
    await held.release();
  }
}

function awaitJob(source: Source): Promise<void> {
  source.waiting ??= source.consumer.wait().finally(() => {
    source.waiting = undefined;
  });
  return source.waiting;
}
