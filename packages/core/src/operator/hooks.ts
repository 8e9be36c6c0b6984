import type { Eventual } from '../base/async/eventual.ts';
import { allOf, andThen } from '../base/async/eventual.ts';
import { performance } from '../base/async/node-timers.ts';
import { defined } from '../base/errors.ts';
import { formatDuration, MINUTE } from '../base/time/duration.ts';
import type { Definition } from '../definition/definition.ts';
import type { ExecutionContext } from '../execution/context.ts';
import { callHook, hasHook } from '../execution/hook.ts';
import { recordHookRefusal } from '../execution/record.ts';
import type { Ending } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import { NONE } from '../model/row.ts';

/** A hook is slow if it takes this long once, or averages a tenth of this over `LEAST_SAMPLE` calls. */
const SLOW_MS = 50;
const LEAST_SAMPLE = 20;
const REPEAT_MS = 10 * MINUTE;

interface Timing {
  calls: number;
  total: number;
  reportedAt: number;
}

export interface QueueingCounts {
  /** Queued, and past their hooks. */
  queued: number;
  /** Postponed, canceled or failed by their hook, or by a feature. */
  refused: number;
}

export interface PassCounts extends QueueingCounts {
  /** The store's time when the operations were found due. */
  readonly now: number;
  hooksMs: number;
}

/** Calls hooks, and names the classes whose hooks hold up the pass. */
export class Hooks {
  readonly #timings = new Map<Definition, Timing>();

  constructor(private readonly context: ExecutionContext) {}

  /** For queued rows of one class. Commits the refusals of their hooks, and gives the other rows. */
  accept(rows: Row[], counts: PassCounts): Eventual<Row[]> {
    const { context } = this;
    return andThen(this.call(rows, counts), (endings) => {
      const accepted = endings.some(Boolean) ? rows.filter((_, index) => !endings[index]) : rows;
      for (const row of accepted) context.events.emit('queued', row);
      counts.queued += accepted.length;
      counts.refused += rows.length - accepted.length;
      if (accepted === rows) return rows;
      const refusals = endings.map(
        (ending, index) => ending && recordHookRefusal(context, defined(rows[index]), ending, counts.now),
      );
      return Promise.all(refusals).then(() => accepted);
    });
  }

  /** Gives an ending for each row that its hook refused. Asynchronous schemas are awaited together. */
  call(rows: readonly Row[], counts: Pick<PassCounts, 'hooksMs'>): Eventual<readonly (Ending | undefined)[]> {
    const { context } = this;
    const definition = rows[0] && context.registry.require(rows[0].policy.name);
    if (!definition || !hasHook(definition)) return NONE;
    const began = performance.now();
    return andThen(allOf(rows.map((row) => callHook(context, definition, row))), (endings) => {
      const elapsed = performance.now() - began;
      counts.hooksMs += elapsed;
      this.#time(definition, rows.length, elapsed);
      return endings;
    });
  }

  #time(definition: Definition, calls: number, elapsed: number): void {
    const timing = this.#timings.get(definition) ?? { calls: 0, total: 0, reportedAt: -Infinity };
    this.#timings.set(definition, timing);
    timing.calls += calls;
    timing.total += elapsed;
    const sampled = timing.calls >= LEAST_SAMPLE;
    const each = sampled ? Math.max(timing.total / timing.calls, elapsed / calls) : elapsed / calls;
    const slow = elapsed / calls >= SLOW_MS || (sampled && timing.total / timing.calls >= SLOW_MS / 10);
    if (sampled) Object.assign(timing, { calls: 0, total: 0 });
    if (!slow || performance.now() - timing.reportedAt < REPEAT_MS) return;
    timing.reportedAt = performance.now();
    const { label, policy } = definition;
    const message = `queue() of ${label} (${policy.name}) is slow: it took ${formatDuration(each)}, and hooks hold up the pass. Move the slow part into run().`;
    this.context.logger.warn({ operation: policy.name }, message);
  }
}
