import { type App, formatDuration, type OperationRecord, REASONS, type Status, sleep } from '@operant/core';
import { sumBy } from 'es-toolkit';
import { count } from './output.ts';
import type { ProgressBar } from './progress-bar.ts';

const LOOK_MS = 100;
const RECOUNT_MS = 2000;

export interface DrainOptions {
  readonly untilEmpty?: boolean;
  readonly maxTime?: number;
  readonly maxOperations?: number;
  readonly maxMemory?: number;
  readonly queues?: string[];
}

export function isBounded({ untilEmpty, maxTime, maxOperations, maxMemory }: DrainOptions): boolean {
  return [untilEmpty, maxTime, maxOperations, maxMemory].some((bound) => bound !== undefined);
}

/** Watches a run that is to end by itself, and sums it up. */
export class Drain {
  readonly #beganAt = performance.now();
  #ran = 0;
  #failed = 0;
  #why: string | undefined;

  constructor(
    private readonly app: App,
    private readonly options: DrainOptions,
    private readonly bar: ProgressBar,
  ) {
    app.on('started', () => this.#ran++);
    app.on('failed', () => this.#failed++);
  }

  /** Resolves when it is time to stop. An outage is not emptiness, and the services report it. */
  async watch(signal: AbortSignal): Promise<void> {
    const { untilEmpty, maxTime = Infinity, maxMemory = Infinity } = this.options;
    let [status, total, countedAt, ranWhenEmpty]: [Status | undefined, number, number, number] = [
      undefined,
      0,
      -Infinity,
      -1,
    ];
    for (; !signal.aborted && !this.#why; await sleep(LOOK_MS, signal)) {
      if (performance.now() - this.#beganAt >= maxTime) this.#why = 'Stopped at --max-time.';
      if (process.memoryUsage.rss() >= maxMemory * 1024 * 1024) this.#why = 'Stopped at --max-memory.';
      if (this.#why || !untilEmpty) continue;
      try {
        if (!status || performance.now() - countedAt > RECOUNT_MS) {
          status = await this.app.status();
          const waiting = sumBy(this.#served(status), ({ counts }) => counts.waiting);
          [total, countedAt] = [this.#ran + waiting + (await this.#left(status)).due, performance.now()];
        }
        this.bar.show(
          this.#ran / Math.max(total, this.#ran, 1),
          `${this.#ran.toLocaleString('en')} of ${Math.max(total, this.#ran).toLocaleString('en')}`,
        );
        // An operation can move between the reads of one look, so it takes two, with nothing started in between.
        const empty = await this.#isEmpty(status);
        if (empty && ranWhenEmpty === this.#ran) this.#why = '';
        if (this.#why === '') return;
        ranWhenEmpty = empty ? this.#ran : -1;
      } catch {
        ranWhenEmpty = -1;
      }
    }
  }

  async summary(): Promise<{ fields: object; message: string }> {
    const elapsed = Math.round(performance.now() - this.#beganAt);
    const { due, later } = await this.#left(await this.app.status());
    const why = this.#ran === this.options.maxOperations ? 'Stopped at --max-operations.' : this.#why;
    const ran = `Ran ${count(this.#ran, 'operation')} in ${formatDuration(elapsed)}${this.#failed > 0 ? `, of which ${this.#failed} failed` : ''}.`;
    const left = `${(due + later).toLocaleString('en')} left${later > 0 ? `, of which ${later.toLocaleString('en')} due later, waiting or held` : ''}.`;
    return {
      fields: { ran: this.#ran, failed: this.#failed, elapsed, left: due + later },
      message: [ran, left, why].filter(Boolean).join(' '),
    };
  }

  #served({ queues }: Status): Status['queues'] {
    return queues.filter(({ name }) => this.options.queues?.includes(name) ?? true);
  }

  async #left(status: Status): Promise<{ due: number; later: number }> {
    let [due, later] = [0, 0];
    for (const { name, counts } of this.#served(status)) {
      const hasDue = counts.scheduled > 0 && status.nextDueAt !== null && status.nextDueAt <= status.now;
      const overdue = hasDue ? (await this.app.counts({ queue: name, state: 'scheduled', to: 'now' })).scheduled : 0;
      due += counts.queued + overdue;
      later += counts.held + counts.waiting + Math.max(counts.scheduled - overdue, 0);
    }
    return { due, later };
  }

  /** What is in a paused queue, or of a class that this app lacks, would be waited for in vain. */
  async #isEmpty(status: Status): Promise<boolean> {
    const paused = status.queues.filter((queue) => queue.paused).map(({ name }) => name);
    const isWork = ({ queue, reason, state }: OperationRecord): boolean =>
      (this.options.queues?.includes(queue) ?? true) &&
      (state === 'running' || !paused.includes(queue)) &&
      reason !== REASONS['no operator'] &&
      reason !== REASONS['no worker'];
    for (const filter of [{ state: 'scheduled', to: 'now' }, { state: 'queued' }, { state: 'running' }] as const) {
      let cursor: string | null = null;
      do {
        const page = await this.app.list({ ...filter, cursor, limit: cursor ? 1000 : 5 });
        if (page.items.some(isWork)) return false;
        cursor = page.cursor;
      } while (cursor);
    }
    // Limited work is waiting from the start, and the Operator may not have come to it yet.
    return (await this.app.counts()).waiting === 0 || (await this.app.operator().queue()).queued === 0;
  }
}
