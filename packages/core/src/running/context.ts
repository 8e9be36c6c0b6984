import { construction } from '../definition/construction.ts';
import type { Definition } from '../definition/definition.ts';
import type { Postponement } from '../definition/operation.ts';
import { invalid, OperantError } from '../errors.ts';
import { explainInjection, type Injector } from '../injection/injector.ts';
import { Scope } from '../injection/scope.ts';
import { checkKeys } from '../input/checks.ts';
import type { OperationLogger } from '../logger.ts';
import type { Producer } from '../producer.ts';
import type { Runtime } from '../runtime.ts';
import type { OperationRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import type { Ending } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { SliceOptions } from '../store/slices.ts';
import { MINUTE, parseDuration } from '../time/duration.ts';
import { parseWhen } from '../time/when.ts';
import { describeThrown } from '../values/thrown.ts';
import { type LogLine, operationLogger } from './operation-logger.ts';

/** What it takes to call users' code. */
export interface Host {
  readonly runtime: Runtime;
  readonly client: StoreClient;
  readonly injector: Injector;
}

export interface Instance {
  run(loaded?: unknown): unknown;
  load?: () => unknown;
  queue?: () => unknown;
}

/** Unwinds `run()` or `queue()`. The verdict is noted before it is thrown, so catching it changes nothing. */
class Verdict extends Error {
  override readonly name: string = 'OperantVerdict';
}

/** What `this` stands on during one call of `queue()` or `run()`. */
export class Context {
  readonly scope: Scope;
  payload: unknown;
  /** Set by `postpone()`, `cancel()` or `fail()`. The first one stands. */
  verdict: Ending | undefined;
  /** What was thrown or passed to `fail()`, for a caller in this process. */
  cause: unknown;
  #controller: AbortController | undefined;

  constructor(
    protected readonly host: Host,
    readonly definition: Definition,
    public row: Row,
  ) {
    this.scope = new Scope(host.injector.container);
  }

  get runtime(): Runtime {
    return this.host.runtime;
  }

  get app(): Producer {
    return this.runtime.app;
  }

  get attempt(): number {
    return this.row.attempts + (this.row.state === 'queued' ? 1 : 0);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  get logger(): OperationLogger {
    const bindings = { id: this.row.id, operation: this.row.policy.name, attempt: this.attempt };
    return operationLogger(this.runtime.logger, bindings, (line) => this.keepLog(line));
  }

  /** Only a run stores its lines. */
  protected keepLog(_line: LogLine): void {}

  protected get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  now(): number {
    return this.host.client.clock.now();
  }

  progress(_value: unknown): Promise<void> {
    throw this.#onlyInRun('progress');
  }

  step(_name: string, _work: () => unknown): Promise<unknown> {
    throw this.#onlyInRun('step');
  }

  dependencies(_options: SliceOptions): Promise<OperationRecord[]> {
    throw this.#onlyInRun('dependencies');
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
    return this.#decide({ kind: 'postponed', until, group: !!when.group });
  }

  cancel(reason: unknown): never {
    return this.#decide({
      kind: 'canceled',
      reason: reason === undefined ? null : describeThrown(reason).message,
    });
  }

  fail(error: unknown = 'fail() was called.'): never {
    this.cause ??= error;
    return this.#decide({ kind: 'failed', error: describeThrown(error) });
  }

  /** Builds the user's class, with its services from this call's scope. */
  build(payload: unknown): Instance {
    this.payload = payload;
    const outer = construction.current;
    construction.current = this;
    try {
      const instance = this.host.injector.builderOf(this.definition)(this.scope) as Instance;
      if (
        typeof instance.queue !== 'function' ||
        !Object.hasOwn(instance, 'queue') ||
        'queue' in this.definition.Class.prototype
      )
        return instance;
      throw new OperantError(
        'INVALID_CLASS',
        `${this.definition.label} has queue as a field, which the Operator cannot see. Write it as a method: queue() { … }.`,
      );
    } catch (error) {
      throw explainInjection(this.definition.label, error);
    } finally {
      construction.current = outer;
    }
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

  #onlyInRun(method: string): OperantError {
    return new OperantError(
      'INVALID_CLASS',
      `${this.definition.label} calls ${method}() in queue(). Call it in run().`,
    );
  }

  #decide(ending: Ending): never {
    this.verdict ??= ending;
    throw new Verdict(`The operation was ${this.verdict.kind}.`);
  }
}
