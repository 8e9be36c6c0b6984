import type { Eventual } from '../../base/async/eventual.ts';
import { checkKeys, checkNoOptions, checkText } from '../../base/input/checks.ts';
import type { When } from '../../base/time/when.ts';
import { CANCELED_FENCE, type Fence } from '../../commit/fence.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { withPinnedTransaction } from '../../commit/user-transaction.ts';
import { type Definition, definitionOf } from '../../definition/definition.ts';
import { type AcceptedBy, type AcceptingClass, payloadFor } from '../../definition/objects.ts';
import type { Input, MessagesOf, OperationClass, PayloadOf, ResultOf } from '../../definition/operation-class.ts';
import { checkKeyOfContract } from '../../features/contracts/index.ts';
import type { Key } from '../../features/keys/index.ts';
import { type RepeatOptions, removeSchedule, repeat, type Schedule } from '../../features/recurring/index.ts';
import type { SendOptions } from '../../features/workflows/index.ts';
import type { OperationRecord } from '../../model/record.ts';
import type { AppParts } from '../parts/app-parts.ts';
import {
  type PayloadArguments,
  type ScheduleItem,
  type ScheduleOptions,
  WRITE_OPTIONS,
  type WriteOptions,
} from '../scheduling/options.ts';
import { type SendTarget, send } from '../scheduling/send.ts';

/**
 * The record of an operation of class `C`. It is an interface so that the result's type is worked out
 * only when read: two operations that dispatch each other would otherwise not compile.
 */
export interface RecordOf<C extends OperationClass> extends Omit<OperationRecord, 'payload' | 'result'> {
  readonly payload: PayloadOf<C>;
  readonly result: ResultOf<C> | undefined;
}

/** The part of an app that stores work. It only delegates. It has no # fields, because `this.app` inherits from the app. */
export class Producer {
  declare protected readonly parts: AppParts;

  constructor(parts: AppParts) {
    // It is not enumerable, so that logging an app shows none of its settings.
    Object.defineProperty(this, 'parts', { value: parts });
  }

  /** Stores one operation, due at `when`. A class can also be given by its name. */
  schedule<C extends OperationClass>(
    Class: C,
    when: When,
    ...rest: PayloadArguments<PayloadOf<C>, ScheduleOptions>
  ): Promise<RecordOf<C>>;
  schedule(name: string, when: When, payload?: unknown, options?: ScheduleOptions): Promise<OperationRecord>;
  schedule(
    Class: OperationClass | string,
    when: When,
    payload?: unknown,
    options: ScheduleOptions = {},
  ): Promise<OperationRecord> {
    const { scheduler, connections } = this.parts;
    return this.storing(Class, options, (definition, own) =>
      scheduler.scheduleOne(connections, definition, when, payload, own),
    );
  }

  /** Stores one operation, due now. */
  dispatch<C extends OperationClass>(
    Class: C,
    ...rest: PayloadArguments<PayloadOf<C>, ScheduleOptions>
  ): Promise<RecordOf<C>>;
  dispatch(name: string, payload?: unknown, options?: ScheduleOptions): Promise<OperationRecord>;
  dispatch(Class: OperationClass | string, payload?: unknown, options?: ScheduleOptions): Promise<OperationRecord> {
    return this.schedule(Class as string, 'now', payload, options);
  }

  /** Stores one operation, due now, whose payload the class makes from an object that it accepts. */
  dispatchFor<C extends AcceptingClass>(
    Class: C,
    object: AcceptedBy<C>,
    options?: ScheduleOptions,
  ): Promise<RecordOf<C>>;
  dispatchFor(name: string, object: object, options?: ScheduleOptions): Promise<OperationRecord>;
  dispatchFor(Class: AcceptingClass | string, object: object, options?: ScheduleOptions): Promise<OperationRecord> {
    return this.scheduleFor(Class as string, 'now', object, options);
  }

  scheduleFor<C extends AcceptingClass>(
    Class: C,
    when: When,
    object: AcceptedBy<C>,
    options?: ScheduleOptions,
  ): Promise<RecordOf<C>>;
  scheduleFor(name: string, when: When, object: object, options?: ScheduleOptions): Promise<OperationRecord>;
  scheduleFor(
    Class: AcceptingClass | string,
    when: When,
    object: object,
    options: ScheduleOptions = {},
  ): Promise<OperationRecord> {
    const { scheduler, connections } = this.parts;
    return this.storing(Class, options, (definition, own) => {
      // In the test kit, the registered class can be a fake, which accepts no objects.
      const payload = payloadFor(typeof Class === 'string' ? definition : definitionOf(Class), object);
      return scheduler.scheduleOne(connections, definition, when, payload, own);
    });
  }

  /** Stores many, after checking them all. Resolves to their records, in order. */
  scheduleMany<C extends OperationClass>(
    Class: C,
    items: Iterable<ScheduleItem<PayloadOf<C>>>,
    options?: WriteOptions,
  ): Promise<RecordOf<C>[]>;
  scheduleMany(
    name: string,
    items: Iterable<ScheduleItem<unknown>>,
    options?: WriteOptions,
  ): Promise<OperationRecord[]>;
  scheduleMany(
    Class: OperationClass | string,
    items: Iterable<ScheduleItem<unknown>>,
    options: WriteOptions = {},
  ): Promise<OperationRecord[]> {
    const { scheduler, connections } = this.parts;
    return this.storing(Class, options, (definition, own) => {
      checkKeys('scheduleMany()', own, WRITE_OPTIONS);
      return scheduler.scheduleMany(connections, definition, items, own);
    });
  }

  /**
   * Stores a message for an operation that has not ended, which takes it with `this.receive(name)`. Resolves to false if a
   * message with that name and `id` was sent before.
   */
  send(id: string, name: string, value?: unknown, options?: SendOptions): Promise<boolean>;
  send<C extends OperationClass, Name extends keyof MessagesOf<C> & string>(
    Class: C,
    holder: SendTarget<PayloadOf<C>>,
    name: Name,
    ...rest: PayloadArguments<Input<MessagesOf<C>[Name]>, SendOptions>
  ): Promise<boolean>;
  send(className: string, holder: SendTarget, name: string, value?: unknown, options?: SendOptions): Promise<boolean>;
  send(target: OperationClass | string, ...rest: unknown[]): Promise<boolean> {
    return this.call(() => send(this.parts, target, rest));
  }

  /** Stores a schedule that makes an operation at each tick, in the place of any with the same key. */
  repeat<C extends OperationClass>(Class: C, options: RepeatOptions<PayloadOf<C>>): Promise<Schedule>;
  repeat(name: string, options: RepeatOptions): Promise<Schedule>;
  repeat(Class: OperationClass | string, options: RepeatOptions): Promise<Schedule> {
    return this.withStore(async (store) => {
      const definition = (await this.parts.registry.discover()).require(Class);
      if (options?.key === undefined) await checkKeyOfContract(store, definition);
      return repeat(store, this.parts.features, definition, options);
    });
  }

  /** Removes a schedule, and leaves the operations that it has made. Resolves to whether there was one. A null key names the class's own. */
  unrepeat(Class: OperationClass | string, options: { key?: Key | null } = {}): Promise<boolean> {
    return this.withStore(async (store) => {
      checkKeys('unrepeat()', options, ['key']);
      const key = options.key === null ? null : checkText('key', Object.hasOwn(options, 'key') ? options.key : '');
      return removeSchedule(store, await this.parts.registry.namesOf(Class), key);
    });
  }

  /** Makes one call of the API, which `close` waits for. */
  protected call<T>(work: () => T | Promise<T>): Promise<T> {
    return this.parts.lifetime.call(work);
  }

  /** Makes one call that stores operations of a class, in the transaction that its options name. */
  private storing<Options extends WriteOptions, T>(
    Class: OperationClass | string,
    options: Options,
    store: (definition: Definition, options: Options) => Eventual<T>,
  ): Promise<T> {
    const { registry, settings } = this.parts;
    const withClass = (own: Options): Eventual<T> =>
      registry.complete
        ? store(registry.require(Class), own)
        : registry.discover().then(() => store(registry.require(Class), own));
    return this.call(() => withPinnedTransaction(settings.pinTransaction, options, withClass));
  }

  /** The same for a method that has no options. `rest` is what it was given after its own arguments. */
  protected callWithoutOptions<T>(method: string, rest: readonly unknown[], work: () => T | Promise<T>): Promise<T> {
    return this.call(() => {
      checkNoOptions(`${method}()`, rest);
      return work();
    });
  }

  protected withStore<T>(work: (store: StoreGateway) => Promise<T>): Promise<T> {
    return this.call(async () => work(await this.parts.connections.store()));
  }

  /**
   * `this.app`: the same app, with all its methods and listeners. In a run its writes go through the fence. Once the
   * operation has canceled itself, later calls write nothing, while those that it had made before are still stored.
   */
  protected seenFrom(fence: Fence | undefined, isCanceled: () => boolean): this {
    const { parts } = this;
    const fencedBy = (own: Fence): AppParts => ({ ...parts, connections: parts.connections.fencedBy(own) });
    const live = fence ? fencedBy(fence) : parts;
    return Object.create(this, { parts: { get: () => (isCanceled() ? fencedBy(CANCELED_FENCE) : live) } });
  }
}
