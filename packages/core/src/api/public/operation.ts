import type { InjectionToken } from 'tsyringe';
import { OperantError } from '../../base/errors.ts';
import { checkNoOptions } from '../../base/input/checks.ts';
import type { Duration } from '../../base/time/duration.ts';
import type { When } from '../../base/time/when.ts';
import type { Stored } from '../../base/values/stored-type.ts';
import type { SliceOptions } from '../../commit/slices.ts';
import type { Input, OperationClass, Output, PayloadOf, ResultOf } from '../../definition/operation-class.ts';
import { construction, type Postponement } from '../../execution/operation-context.ts';
import { dependenciesForRun } from '../../features/dependencies/index.ts';
import type {
  MessageSchemas,
  ReceiveOptions,
  StepContext,
  StepOptions,
  Winner,
  Workflow,
  WorkflowMethods,
} from '../../features/workflows/index.ts';
import type { RetryOptions } from '../../model/endings.ts';
import type { OperationRecord } from '../../model/record.ts';
import type { CallOptions } from '../running/child-requests.ts';
import type { PayloadArguments, ScheduleItem } from '../scheduling/options.ts';
import { OperationBase } from './operation-base.ts';

/** What `receive` gives: what the class's schema makes of the message, and `true` for one with no value. */
type Received<Messages extends MessageSchemas, Name extends keyof Messages> = NotEmpty<Output<Messages[Name]>>;
type NotEmpty<Value> = unknown extends Value ? Value : Value extends void ? true : Value;
/** The names that a class lists, or none if it lists no messages. */
type Listed<Messages> = string extends keyof Messages ? never : keyof Messages & string;
type Unlisted<Messages> = string extends keyof Messages ? string : never;
type NoTimeout = { timeout?: undefined };

/**
 * One stored unit of work. Give it a `run()`, and optionally a synchronous `queue()` that the Operator
 * calls each time it queues the operation, and an `onFailure(error)` that is called after a final failure. `P` is the payload's schema or type,
 * and `Messages` is the type of its option `messages`.
 */
export abstract class Operation<P = void, Messages extends MessageSchemas = MessageSchemas> extends OperationBase<P> {
  /** Carries `Messages` for type inference. It has no value. */
  declare readonly '~messages': Messages;

  /**
   * Does the work, in a worker. What it returns is stored as the result; throwing costs a try.
   * If the class has a `load()`, it gets what that gave.
   */
  abstract run(loaded: never): unknown;

  /** The same on every attempt. A step is given an idempotency key of its own. */
  get id(): string {
    return this['~context'].row.id;
  }

  /** Parsed afresh by the schema for each attempt. */
  get payload(): Output<P> {
    return this['~context'].payload as Output<P>;
  }

  /** Counts starts, from 1, those after a wait too. In `queue()` it is the attempt to come. */
  get attempt(): number {
    return this['~context'].attempt;
  }

  /** Whether the operation fails for good if this attempt throws. */
  get isLastTry(): boolean {
    return this['~context'].isLastTry;
  }

  /** When this attempt fell due. */
  get shouldRunAt(): Date {
    return new Date(this['~context'].row.shouldRunAt);
  }

  /** If a schedule made the operation, the time that it stands for. It is the same on every attempt. */
  get tick(): Date | undefined {
    const tick = this['~context'].row.features?.tick;
    return tick === undefined ? undefined : new Date(tick);
  }

  /** Stores a small value for `app.get` and `app.watch` to see. It need not be awaited. */
  progress(value: unknown, ...rest: []): Promise<void> {
    checkNoOptions('progress()', rest);
    return this['~context'].asRun('progress').progress(value);
  }

  /** Does `work` and stores its result. A later attempt gets that result, and does not do the work again. */
  step<Result>(
    name: string,
    work: (context: StepContext) => Result,
    options: StepOptions<Stored<Awaited<Result>>> = {},
  ): Promise<Stored<Awaited<Result>>> {
    return this.#durable('step').step(name, work, options as StepOptions) as Promise<never>;
  }

  /** False for operations that were past this point before the code had the call, and true for all others. It guards a change of steps. */
  patched(name: string, ...rest: []): Promise<boolean> {
    return this.#durable('patched', rest).patched(name) as Promise<boolean>;
  }

  /** Gives the first of these steps, waits and calls to be answered, and closes the others. */
  race<Members extends Record<string, Promise<unknown>>>(members: Members, ...rest: []): Promise<Winner<Members>> {
    return this.#durable('race', rest).race(members) as Promise<Winner<Members>>;
  }

  /** Ends the run, and starts it afresh with this payload and no steps. It keeps its id, its key and its unread messages. */
  continueWith(...[payload, ...rest]: undefined extends Input<P> ? [payload?: Input<P>] : [payload: Input<P>]): never {
    return this.#durable('continueWith', rest).continueWith(payload);
  }

  /** Suspends the run for a duration, or until a time. It holds no slot meanwhile, and then `run()` is called again. */
  sleep(name: string, when: Duration | When, ...rest: []): Promise<void> {
    return this.#durable('sleep', rest).sleep(name, when) as Promise<void>;
  }

  /** Takes the oldest message of this name from `app.send`, and suspends the run until there is one. Undefined at the timeout. */
  receive<Name extends Listed<Messages>>(name: Name, options?: NoTimeout): Promise<Received<Messages, Name>>;
  receive<Name extends Listed<Messages>>(
    name: Name,
    options: Pick<ReceiveOptions, 'timeout'>,
  ): Promise<Received<Messages, Name> | undefined>;
  receive<Value = unknown>(name: Unlisted<Messages>, options?: ReceiveOptions<Value> & NoTimeout): Promise<Value>;
  receive<Value = unknown>(name: Unlisted<Messages>, options: ReceiveOptions<Value>): Promise<Value | undefined>;
  receive(name: string, options: ReceiveOptions = {}): Promise<unknown> {
    return this.#durable('receive').receive(name, options);
  }

  /** Schedules one child, once, and suspends the run until it has ended. Gives its result, or throws its failure. */
  call<C extends OperationClass>(
    name: string,
    Class: C,
    ...rest: PayloadArguments<PayloadOf<C>, CallOptions<ResultOf<C>>>
  ): Promise<ResultOf<C>>;
  call(name: string, className: string, payload?: unknown, options?: CallOptions): Promise<unknown>;
  call(name: string, Class: OperationClass | string, payload?: unknown, options: CallOptions = {}): Promise<unknown> {
    return this.#durable('call').call(name, Class, payload, options);
  }

  /** Schedules a child for each item, once, and suspends the run until all have ended. Gives their outcomes, in order. */
  callMany<C extends OperationClass>(
    name: string,
    Class: C,
    items: Iterable<ScheduleItem<PayloadOf<C>>>,
  ): Promise<PromiseSettledResult<ResultOf<C>>[]>;
  callMany(
    name: string,
    className: string,
    items: Iterable<ScheduleItem<unknown>>,
  ): Promise<PromiseSettledResult<unknown>[]>;
  callMany(
    name: string,
    Class: OperationClass | string,
    items: Iterable<ScheduleItem<unknown>>,
    ...rest: []
  ): Promise<unknown> {
    return this.#durable('callMany', rest).callMany(name, Class, items);
  }

  /** The records of the operations in its `after`, in that order. Default: all. */
  dependencies<Result = unknown>(options: SliceOptions = {}): Promise<OperationRecord<unknown, Result>[]> {
    return dependenciesForRun(this['~context'].asRun('dependencies'), options) as Promise<
      OperationRecord<unknown, Result>[]
    >;
  }

  /** Puts the operation back, a minute later by default. Costs no try. */
  postpone(when: Postponement = {}): never {
    return this['~context'].postpone(when);
  }

  /** Ends the attempt as a failed try, with a wait of its own, as for a `Retry-After`. */
  retry(options: RetryOptions = {}): never {
    return this['~context'].retry(options);
  }

  /** Ends the operation as canceled. */
  cancel(reason?: string, ...rest: []): never {
    checkNoOptions('cancel()', rest);
    return this['~context'].cancel(reason);
  }

  /** Ends the operation as failed, with no retry. */
  fail(error?: unknown, ...rest: []): never {
    checkNoOptions('fail()', rest);
    return this['~context'].fail(error);
  }

  /** `rest` is what a method that has no options was given after its own arguments. */
  #durable(method: string, rest: readonly unknown[] = []): WorkflowMethods {
    if (rest.length > 0) checkNoOptions(`${method}()`, rest);
    return (this['~context'].asRun(method).workflow as Workflow).methodsOf(this);
  }
}

/** Injects a service into a field: `users = use(Users)`. Needs no decorator metadata. */
export function use<T>(token: InjectionToken<T>): T {
  if (construction.current) return construction.current.scope.resolve(token);
  const message = 'use() was called while no operation was being built. Call it in a field: users = use(Users).';
  throw new OperantError('INVALID_CLASS', message);
}
