import { invalid, OperantError } from '../base/errors.ts';
import { checkKeys } from '../base/input/checks.ts';
import type { OperationLogger } from '../base/logger.ts';
import { type Duration, MINUTE, parseDuration } from '../base/time/duration.ts';
import { parseWhen, type When } from '../base/time/when.ts';
import { describeThrown } from '../base/values/thrown.ts';
import type { Fence } from '../commit/fence.ts';
import type { Definition } from '../definition/definition.ts';
import { explainInjection } from '../definition/injection/injector.ts';
import { Scope } from '../definition/injection/scope.ts';
import { cleanupTries } from '../model/cleanup.ts';
import type { Ending, RetryOptions } from '../model/endings.ts';
import { retryEnding, verdictName } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import type { ExecutionContext } from './context.ts';
import { type LogLine, operationLogger } from './operation-logger.ts';
import type { Instance, RunHandle } from './run-handle.ts';

export type Postponement = ({ for?: Duration; until?: never } | { until: When; for?: never }) & {
  /** Also keeps every other operation of its limit's group from starting until then. */
  group?: boolean;
};

interface Construction {
  current: OperationContext | undefined;
}

/**
 * The context of the operation whose constructor is running. Constructors are synchronous, so it is set
 * only within one call. It is shared through a symbol because a class from the CommonJS build can be run
 * by the ESM one.
 */
const KEY: unique symbol = Symbol.for('operant.construction');
const shared = globalThis as { [KEY]?: Construction };
shared[KEY] ??= { current: undefined };

export const construction: Construction = shared[KEY];

/** Unwinds `run()` or `queue()`. The verdict is noted before it is thrown, so catching it changes nothing. */
export class Verdict extends Error {
  override readonly name: string = 'OperantVerdict';
}

/** What the members of `Operation` delegate to, during one call of `queue()` or `run()`. */
export class OperationContext {
  readonly scope: Scope;
  payload: unknown;
  /** Set by `postpone()`, `retry()`, `cancel()` or `fail()`, or when `run()` throws with work still under way. The first one stands. */
  verdict: Ending | undefined;
  /** What was thrown or passed to `fail()`, for a caller in this process. */
  cause: unknown;
  ignoresVerdicts: (() => boolean) | undefined;
  #controller: AbortController | undefined;
  #app: unknown;

  constructor(
    readonly context: ExecutionContext,
    readonly definition: Definition,
    public row: Row,
  ) {
    this.scope = new Scope(context.injector.container);
  }

  /** `this.app`. Its type is in the layer above, which `Operation` also belongs to. */
  get app(): unknown {
    this.#app ??= this.context.appFor(this.fence, () => this.verdict?.kind === 'canceled');
    return this.#app;
  }

  /** What the writes of `this.app` go through. A hook has none. */
  get fence(): Fence | undefined {
    return undefined;
  }

  get attempt(): number {
    return this.row.attempts + (this.row.state === 'queued' ? 1 : 0);
  }

  get isLastTry(): boolean {
    return this.row.failures + 1 >= (this.row.features?.cleanup ? cleanupTries(this.row) : this.row.policy.tries);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  get logger(): OperationLogger {
    const bindings = { id: this.row.id, operation: this.row.policy.name, attempt: this.attempt };
    return operationLogger(this.context.logger, bindings, (line) => this.keepLog(line));
  }

  /** Only a run stores its lines. */
  keepLog(_line: LogLine): void {}

  protected get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  now(): number {
    return this.context.store.clock.now();
  }

  /** For the methods of `Operation` that only `run()` may call. `Run` overrides it. */
  asRun(method: string): RunHandle {
    const message = `${this.definition.label} calls ${method}() in queue(). Call it in run().`;
    throw new OperantError('INVALID_CLASS', message);
  }

  postpone(when: Postponement): never {
    checkKeys('postpone()', when, ['for', 'until', 'group']);
    if (when.for !== undefined && when.until !== undefined) {
      throw invalid('The argument of postpone()', when, 'may have for or until, not both.');
    }
    const until =
      when.until === undefined
        ? { delay: parseDuration('The delay of postpone()', when.for ?? MINUTE) }
        : parseWhen('The time of postpone()', when.until);
    if (when.group && !this.row.policy.limit) {
      const message = `${this.definition.label} postpones its group, but has none. Give the class a limit, such as { by: (payload) => payload.tenant }.`;
      throw new OperantError('INVALID_CLASS', message);
    }
    return this.decide({ kind: 'postponed', until, group: !!when.group });
  }

  cancel(reason: unknown): never {
    return this.decide({
      kind: 'canceled',
      reason: reason === undefined ? null : describeThrown(reason).message,
    });
  }

  retry(options: RetryOptions): never {
    const ending = retryEnding(options);
    this.cause ??= options.error;
    return this.decide(ending);
  }

  fail(error: unknown = 'fail() was called.'): never {
    this.cause ??= error;
    return this.decide({ kind: 'failed', error: describeThrown(error) });
  }

  /** Builds the user's class, with its services from this call's scope. */
  build(payload: unknown): Instance {
    this.payload = payload;
    const outer = construction.current;
    construction.current = this;
    try {
      const instance = this.context.injector.builderOf(this.definition)(this.scope) as Instance;
      if (typeof instance.queue === 'function') this.#checkIsMethod(instance, 'queue');
      if (typeof instance.onFailure === 'function') this.#checkIsMethod(instance, 'onFailure');
      return instance;
    } catch (error) {
      throw explainInjection(this.definition.label, error);
    } finally {
      construction.current = outer;
    }
  }

  /** Notes the ending of an item of a batch, unless it has one. */
  settle(ending: Ending): void {
    this.verdict ??= ending;
  }

  /** The ending for a call that threw. */
  threw(error: unknown): Ending {
    if (this.verdict) return this.verdict;
    this.cause = error;
    return { kind: 'threw', error: describeThrown(error) };
  }

  dispose(): Promise<void> | undefined {
    return this.scope.dispose()?.catch((error: unknown) => {
      this.logger.error('A service threw while it was disposed.', error);
    });
  }

  #checkIsMethod(instance: Instance, name: string): void {
    if (!Object.hasOwn(instance, name) || name in this.definition.Class.prototype) return;
    const message = `${this.definition.label} has ${name} as a field, which the Operator cannot see. Write it as a method: ${name}() { … }.`;
    throw new OperantError('INVALID_CLASS', message);
  }

  decide(ending: Ending): never {
    if (this.ignoresVerdicts?.()) throw new Verdict('The replay has come to the end of run().');
    this.verdict ??= ending;
    throw new Verdict(`The operation was ${verdictName(this.verdict)}.`);
  }
}
