import { checkInteger, checkKeys } from '../input/checks.ts';
import { LIMITS } from '../input/limits.ts';
import { pausedAmong, readQueues } from '../queues/queue-entries.ts';
import type { Runtime } from '../runtime.ts';
import { newId } from '../state/ids.ts';
import type { Row } from '../state/row.ts';
import { annotate } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Group } from '../store/contract.ts';
import { ifLocked } from '../store/locks.ts';
import { briefPersistence } from '../store/persistence.ts';
import { READ_BYTES, sizeOf } from '../store/read-budget.ts';
import { putEntry, updateRow } from '../store/writes.ts';
import { parseDuration } from '../time/duration.ts';
import { within } from '../time/waiting.ts';
import type { Consumer, Delivery, Transport } from '../transport/contract.ts';
import { claimOrDetour, unlessDetoured } from '../windows/detours.ts';
import { HeldJob } from '../worker/held-job.ts';
import { parseQueues } from '../worker/options.ts';
import { Claim, type ClaimOptions } from './claim.ts';
import { CLAIM, CLAIM_PREFIX, recoverLapsedClaims } from './entries.ts';

/** While it waits, it also looks this often for claims that have lapsed and queues that are new or resumed. */
const LOOK_MS = 250;

interface Source {
  readonly consumer: Consumer;
  /** Shared by the calls that wait on this queue. */
  waiting: Promise<void> | undefined;
}

/** `app.claim`: takes jobs from the transport as a worker would, and gives each operation a lease of its own. */
export class Claimer {
  readonly #sources = new Map<string, Source>();
  #turn = 0;
  #stopped = false;

  constructor(private readonly runtime: Runtime) {}

  async claim(options: ClaimOptions): Promise<Claim[]> {
    checkKeys('claim()', options, ['queues', 'count', 'lease', 'wait']);
    const named = options.queues === undefined ? undefined : parseQueues(options.queues);
    const count = checkInteger('count', options.count ?? 1, 1, LIMITS.pageSize);
    const lease = checkInteger(
      'lease, in milliseconds,',
      parseDuration('lease', options.lease ?? this.runtime.settings.lease),
      1,
      Infinity,
    );
    const deadline = performance.now() + parseDuration('wait', options.wait ?? 0);
    for (;;) {
      const [client, transport] = await Promise.all([this.runtime.client(), this.runtime.transport()]);
      const [entries] = await Promise.all([readQueues(client), recoverLapsedClaims(this.runtime, client)]);
      if (this.#stopped) return [];
      const paused = pausedAmong(entries);
      const sources = (named ?? [...entries.keys()])
        .filter((queue) => !paused.has(queue))
        .map((queue) => this.#sourceOf(transport, queue));
      const claims = await this.#gather(client, transport, sources, count, lease);
      const left = deadline - performance.now();
      if (claims.length > 0 || left <= 0) return claims;
      await within(Math.min(left, LOOK_MS), Promise.race(sources.map(awaitJob)));
    }
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#sources.values()].map(({ consumer }) => consumer.close()));
  }

  #sourceOf(transport: Transport, queue: string): Source {
    const source = this.#sources.get(queue) ?? { consumer: transport.consume(queue), waiting: undefined };
    this.#sources.set(queue, source);
    return source;
  }

  /** The queues take turns, a job at a time. */
  async #gather(
    client: StoreClient,
    transport: Transport,
    sources: Source[],
    count: number,
    lease: number,
  ): Promise<Claim[]> {
    const claims: Claim[] = [];
    const open = [...sources];
    const room = { left: READ_BYTES };
    try {
      while (claims.length < count && open.length > 0 && room.left > 0) {
        const index = this.#turn++ % open.length;
        const [delivery] = (await open[index]?.consumer.take(1)) ?? [];
        if (delivery) await this.#claimFrom(client, transport, delivery, claims, count, lease, room);
        else open.splice(index, 1);
      }
    } catch (error) {
      // What is already claimed must reach the caller.
      if (claims.length === 0) throw error;
    }
    return claims;
  }

  async #claimFrom(
    client: StoreClient,
    transport: Transport,
    delivery: Delivery,
    claims: Claim[],
    count: number,
    lease: number,
    room: { left: number },
  ): Promise<void> {
    const held = new HeldJob({ client, runtime: this.runtime }, transport, delivery);
    const persistence = briefPersistence();
    const claimOne = async (queued: Row): Promise<Row | undefined> => {
      const key = CLAIM_PREFIX + newId(client.clock.now());
      const decide = (row: Row): Row | Group | undefined => {
        // The key is this call's alone, so a row that has it was claimed by a write whose reply was lost.
        if (row.lease === key) return annotate(row, {});
        const now = client.clock.now();
        const next = claimOrDetour(row, delivery.job.origin, key, now);
        if (next?.state !== 'running') return next;
        return [updateRow(row, next), putEntry({ kind: CLAIM, key, at: now + lease, data: row.id }, 'any')];
      };
      return unlessDetoured(
        this.runtime,
        await client.impatient.amend(queued, decide, persistence).catch(ifLocked(() => void held.putOff(queued.id))),
      );
    };
    while (held.left > 0 && claims.length < count) {
      const wanted = Math.min(count - claims.length, held.left);
      const outcomes = await Promise.all((await held.peek(wanted)).map(claimOne));
      held.advance(wanted);
      for (const claimed of outcomes) {
        if (!claimed) continue;
        room.left -= sizeOf(claimed);
        claims.push(new Claim(this.runtime, claimed, lease));
        this.runtime.events.emit('started', claimed);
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
