import { definitionOf } from './definition/decorator.ts';
import { type AcceptedBy, type AcceptingClass, payloadFor } from './definition/objects.ts';
import type { OperationClass, PayloadOf, ResultOf } from './definition/operation.ts';
import type { Registry } from './definition/registry.ts';
import { invalid } from './errors.ts';
import { checkKeys, checkText } from './input/checks.ts';
import { namesOf } from './keys/lookup.ts';
import type { Key } from './keys/options.ts';
import { type RepeatOptions, removeSchedule, repeat, type Schedule } from './recurring/schedules.ts';
import { Runtime, runtimeOf, type Settings } from './runtime.ts';
import { ITEM_OPTIONS, prepare, prepareAll } from './scheduling/draft.ts';
import type { PayloadArguments, ScheduleItem, ScheduleOptions, WriteOptions } from './scheduling/options.ts';
import { schedule, scheduleOne, WRITE_OPTIONS } from './scheduling/schedule.ts';
import type { OperationRecord } from './state/record.ts';
import { NOW, parseWhen, type When } from './time/when.ts';
import { andThen, type Eventual } from './values/eventual.ts';

/**
 * The record of an operation of class `C`. It is an interface so that the result's type is worked out
 * only when read: two operations that dispatch each other would otherwise not compile.
 */
export interface RecordOf<C extends OperationClass> extends Omit<OperationRecord, 'payload' | 'result'> {
  readonly payload: PayloadOf<C>;
  readonly result: ResultOf<C> | undefined;
}

const CALL_OPTIONS = [...ITEM_OPTIONS, ...WRITE_OPTIONS];

/** The part of an app that stores work. It only delegates, and has no private fields, since `this.app` inherits from it. */
export class Producer {
  constructor(settings: Settings) {
    new Runtime(this, settings);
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
    const runtime = runtimeOf(this);
    const store = (registry: Registry): Eventual<OperationRecord> => {
      checkKeys('This call', options, CALL_OPTIONS);
      const draft = prepare(registry.require(Class), when === 'now' ? NOW : parseWhen('when', when), payload, options);
      return andThen(draft, (checked) => scheduleOne(runtime, checked, options));
    };
    return runtime.call(() =>
      runtime.registry.complete ? store(runtime.registry) : runtime.registry.discover().then(store),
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
    return runtimeOf(this).call(async () => {
      checkKeys('scheduleMany()', options, WRITE_OPTIONS);
      if (typeof items !== 'object' || !items?.[Symbol.iterator])
        throw invalid('items', items, 'must be a list: [{ payload }].');
      return schedule(
        runtimeOf(this),
        await prepareAll((await runtimeOf(this).registry.discover()).require(Class), items),
        options,
      );
    });
  }

  /** Stores a schedule that makes an operation at each tick, in the place of any with the same key. */
  repeat<C extends OperationClass>(Class: C, options: RepeatOptions<PayloadOf<C>>): Promise<Schedule>;
  repeat(name: string, options: RepeatOptions): Promise<Schedule>;
  repeat(Class: OperationClass | string, options: RepeatOptions): Promise<Schedule> {
    return runtimeOf(this).withStore(async (client) =>
      repeat(client, (await runtimeOf(this).registry.discover()).require(Class), options),
    );
  }

  /** Removes a schedule, and leaves the operations that it has made. Resolves to whether there was one. A null key names the class's own. */
  unrepeat(Class: OperationClass | string, options: { key?: Key | null } = {}): Promise<boolean> {
    return runtimeOf(this).withStore(async (client) => {
      checkKeys('unrepeat()', options, ['key']);
      const key = options.key === null ? null : checkText('key', Object.hasOwn(options, 'key') ? options.key : '');
      return removeSchedule(client, await namesOf(runtimeOf(this), Class), key);
    });
  }
}
