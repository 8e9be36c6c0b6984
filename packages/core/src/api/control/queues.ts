import { sleep } from '../../base/async/waiting.ts';
import { checkInteger, checkKeys, checkName, checkNoOptions, checkQueue } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import { liveLeases } from '../../jobs/processes.ts';
import { forgetQueue, pausedAmong, QUEUES_READ_MS, readQueues, setPaused } from '../../jobs/queue-entries.ts';
import { earliestQueued } from '../../jobs/queued-pages.ts';
import { earliestScheduled } from '../../jobs/row-pages.ts';
import { longestWaiting } from '../../limits/held-back.ts';
import { isBlocked } from '../../model/feature-state.ts';
import { type OperationRecord, toRecord } from '../../model/record.ts';
import { PENDING, type Row, waitOf } from '../../model/row.ts';
import { fitting, sizeOf } from '../../ports/read-budget.ts';
import { FLOW_PERIOD_MS, FLOW_WINDOW_MS } from '../../ports/store.ts';
import { parseFilter } from '../inspection/filter.ts';
import { type Counts, countsByQueue, lengthOf, noCounts, select } from '../inspection/list.ts';
import { type ControlContext, DELETE } from './actions.ts';
import { actOnMany } from './bulk.ts';

/** `peek` looks for the most urgent among this many of each state. */
const PEEKED_AMONG = 10_000;

export interface QueueFilter {
  /** `*` stands for any text, and `?` for one character. */
  pattern?: string;
  minLength?: number;
  maxLength?: number;
}

export interface QueueInfo {
  readonly name: string;
  /** How many operations are pending: scheduled, waiting, queued or held. */
  readonly length: number;
  readonly counts: Counts;
  readonly paused: boolean;
  /** How many operations were stored in the last minute, and how many ended. */
  readonly inPerMinute: number;
  readonly outPerMinute: number;
  /** How long the oldest operation that is due and not started has waited, also behind a limit, in milliseconds. */
  readonly oldestDueAge: number | null;
}

/** `app.queues`. */
export class Queues {
  readonly #context: ControlContext;

  constructor(context: ControlContext) {
    this.#context = context;
  }

  /** By name. */
  async list(filter: QueueFilter = {}): Promise<QueueInfo[]> {
    checkKeys('queues.list()', filter, ['pattern', 'minLength', 'maxLength']);
    const pattern = checkName('pattern', filter.pattern ?? '*');
    const least = checkInteger('minLength', filter.minLength ?? 0, 0, Infinity);
    const most = checkInteger('maxLength', filter.maxLength ?? Number.MAX_SAFE_INTEGER, 0, Infinity);
    const store = await this.#context.connections.store();
    const { reader } = store.driver;
    const now = store.clock.now();
    const [first, last] = [now - FLOW_WINDOW_MS, now].map((time) => Math.floor(time / FLOW_PERIOD_MS)) as [
      number,
      number,
    ];
    const [tallies, flows, entries] = await Promise.all([
      reader.counts(),
      reader.flows(first, last),
      readQueues(store),
    ]);
    const [byQueue, paused] = [countsByQueue(tallies), pausedAmong(entries)];
    // The first period lies only partly within the minute.
    const weightOf = (period: number): number => (period === first ? 1 - (now % FLOW_PERIOD_MS) / FLOW_PERIOD_MS : 1);
    const rate = (name: string, direction: 'stored' | 'ended'): number =>
      Math.round(
        flows.reduce((sum, flow) => sum + (flow.queue === name ? flow[direction] * weightOf(flow.period) : 0), 0),
      );
    const describe = async (name: string): Promise<QueueInfo> => {
      const counts = byQueue.get(name) ?? noCounts();
      const scheduled = counts.scheduled > 0 ? await earliestScheduled(store.driver, name) : Infinity;
      const earliest = Math.min(
        scheduled,
        queued.get(name) ?? Infinity,
        ...behindLimits
          .filter(({ row }) => row.policy.queue === name)
          .map(({ row, allowance }) => row.shouldRunAt + allowance),
      );
      const oldestDueAge = earliest <= now ? now - earliest : null;
      return {
        name,
        length: lengthOf(counts),
        counts,
        paused: paused.has(name),
        inPerMinute: rate(name, 'stored'),
        outPerMinute: rate(name, 'ended'),
        oldestDueAge,
      };
    };
    const isWanted = (name: string): boolean => {
      const length = lengthOf(byQueue.get(name));
      return fits(name, pattern) && length >= least && length <= most;
    };
    const names = [...new Set([...byQueue.keys(), ...entries.keys()])].filter(isWanted).sort();
    const queued = await earliestQueued(
      store,
      names.filter((name) => byQueue.get(name)?.queued),
    );
    const behindLimits = await longestWaiting(
      store,
      tallies.filter(({ state }) => state === 'waiting'),
      now,
    );
    return Promise.all(names.map(describe));
  }

  /** How many of its operations are pending: scheduled, waiting, queued or held. */
  async length(name: string, ...rest: []): Promise<number> {
    checkNoOptions('queues.length()', rest);
    const tallies = await (await this.#context.connections.store()).driver.reader.counts();
    return lengthOf(countsByQueue(tallies).get(checkQueue('queue', name)));
  }

  /** The operations that will run next, without taking them. It gives fewer where they are very large. */
  async peek(name: string, count: number = 1, ...rest: []): Promise<OperationRecord[]> {
    checkNoOptions('queues.peek()', rest);
    checkInteger('count', count, 1, LIMITS.pageSize);
    const { driver, clock } = await this.#context.connections.store();
    const now = clock.now();
    const order = (a: Row, b: Row): number =>
      Math.max(a.shouldRunAt, now) - Math.max(b.shouldRunAt, now) || b.policy.priority - a.policy.priority;
    const queue = checkQueue('queue', name);
    let best: Row[] = [];
    for (const state of ['queued', 'waiting', 'scheduled'] as const) {
      let seen = 0;
      for await (const rows of select(driver, parseFilter({ queue, state }, now))) {
        const candidates = [...best, ...rows.filter((row) => !isBlocked(row.features) && !waitOf(row))];
        best = fitting(candidates.sort(order).slice(0, count), sizeOf);
        seen += rows.length;
        if (seen >= PEEKED_AMONG || (best.length === count && rows.some((row) => row.shouldRunAt > now))) break;
      }
    }
    return best.map((row) => toRecord(row));
  }

  /** Running operations end, and no other starts. Resolves once live workers have had time to notice. */
  async pause(name: string, ...rest: []): Promise<void> {
    checkNoOptions('queues.pause()', rest);
    const store = await this.#context.connections.store();
    await setPaused(store, checkQueue('queue', name), true);
    const leases = [...(await liveLeases(store)).values()];
    if (leases.some(({ role }) => role === 'worker')) await sleep(QUEUES_READ_MS * 1.5);
  }

  async resume(name: string, ...rest: []): Promise<void> {
    checkNoOptions('queues.resume()', rest);
    await setPaused(await this.#context.connections.store(), checkQueue('queue', name), false);
  }

  /** Deletes its operations that are pending: scheduled, waiting, queued or held. Resolves to how many. */
  async clear(name: string, ...rest: []): Promise<number> {
    checkNoOptions('queues.clear()', rest);
    return actOnMany(this.#context, 'delete', { queue: checkQueue('queue', name), state: PENDING }, DELETE);
  }

  /** Deletes all its operations but the running ones, and forgets the queue. Resolves to how many. */
  async delete(name: string, ...rest: []): Promise<number> {
    checkNoOptions('queues.delete()', rest);
    const deleted = await actOnMany(this.#context, 'delete', { queue: checkQueue('queue', name) }, DELETE);
    const { connections } = this.#context;
    await forgetQueue(await connections.store(), name);
    // A job that was sent meanwhile is lost with the rest, and recovery finds its operations.
    await (await connections.transport()).forget(name);
    return deleted;
  }
}

/** Tracks every position in the name that the pattern can have reached, so no pattern makes it backtrack. */
function fits(name: string, pattern: string): boolean {
  const characters = [...name];
  let reached = [true, ...characters.map(() => false)];
  for (const wanted of pattern) {
    const first = reached.indexOf(true);
    reached = reached.map((_, at, before) =>
      wanted === '*'
        ? first >= 0 && at >= first
        : !!before[at - 1] && (wanted === '?' || wanted === characters[at - 1]),
    );
  }
  return reached.at(-1) === true;
}
