import { allOf } from '../base/async/eventual.ts';
import { performance } from '../base/async/node-timers.ts';
import { defined } from '../base/errors.ts';
import { formatDuration, MINUTE } from '../base/time/duration.ts';
import type { Definition } from '../definition/definition.ts';
import type { ExecutionContext } from '../execution/context.ts';
import { callHook, hasHook } from '../execution/hook.ts';
import type { Ending } from '../model/endings.ts';
import type { Row } from '../model/row.ts';

/** A hook is slow if it takes this long once, or averages a tenth of this over `LEAST_SAMPLE` calls. */
const SLOW_MS = 50;
const LEAST_SAMPLE = 20;
const REPEAT_MS = 10 * MINUTE;

interface Timing {
  calls: number;
  total: number;
  reportedAt: number;
}

/** Calls hooks, and names the classes whose hooks hold up the pass. */
export class Hooks {
  readonly #timings = new Map<Definition, Timing>();

  constructor(private readonly context: ExecutionContext) {}

  /** For rows of one class. Resolves to the rows that their hook refused, each with its ending. */
  async call(definition: Definition, rows: readonly Row[]): Promise<Map<Row, Ending>> {
    const refusals = new Map<Row, Ending>();
    if (!hasHook(definition)) return refusals;
    const began = performance.now();
    // Asynchronous schemas are awaited together.
    const calls = allOf(rows.map((row) => callHook(this.context, definition, row)));
    const endings = calls instanceof Promise ? await calls : calls;
    for (const [index, ending] of endings.entries()) if (ending) refusals.set(defined(rows[index]), ending);
    this.#time(definition, rows.length, performance.now() - began);
    return refusals;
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
