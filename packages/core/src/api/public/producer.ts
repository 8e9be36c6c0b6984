import type { Eventual } from '../../base/async/eventual.ts';
import { checkKeys, checkText } from '../../base/input/checks.ts';
import type { When } from '../../base/time/when.ts';
import type { Fence } from '../../commit/fence.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { definitionOf } from '../../definition/definition.ts';
import { type AcceptedBy, type AcceptingClass, payloadFor } from '../../definition/objects.ts';
import type { Input, MessagesOf, OperationClass, PayloadOf, ResultOf } from '../../definition/operation-class.ts';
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
    const { registry, scheduler, connections } = this.parts;
    const store = (): Eventual<OperationRecord> =>
      scheduler.scheduleOne(connections, registry.require(Class), when, payload, options);
    return this.call(registry.complete ? store : () => registry.discover().then(store));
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
  ): Promise<RecordOf<C>> {
    return this.scheduleFor(Class, 'now', object, options);
  }

  async scheduleFor<C extends AcceptingClass>(
    Class: C,
    when: When,
    object: AcceptedBy<C>,
    options?: ScheduleOptions,
  ): Promise<RecordOf<C>> {
    const definition = definitionOf(Class);
    return this.schedule(definition.policy.name, when, payloadFor(definition, object), options) as Promise<RecordOf<C>>;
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
    return this.call(async () => {
      checkKeys('scheduleMany()', options, WRITE_OPTIONS);
      const { registry, scheduler, connections } = this.parts;
      if (!registry.complete) await registry.discover();
      return scheduler.scheduleMany(connections, registry.require(Class), items, options);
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
    return this.withStore(async (store) =>
      repeat(store, this.parts.features, (await this.parts.registry.discover()).require(Class), options),
    );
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

  protected withStore<T>(work: (store: StoreGateway) => Promise<T>): Promise<T> {
    return this.call(async () => work(await this.parts.connections.store()));
  }

  /** `this.app` in a run: the same app, with all its methods and listeners, whose writes go through the fence. */
  protected fencedBy(fence: Fence): this {
    const parts: AppParts = { ...this.parts, connections: this.parts.connections.fencedBy(fence) };
    return Object.create(this, { parts: { value: parts } });
  }
}
