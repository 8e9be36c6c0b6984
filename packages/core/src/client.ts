import {
  act,
  actOnKey,
  CANCEL,
  DELETE,
  HOLD,
  RETRY,
  readById,
  requireById,
  rescheduleAllTo,
  rescheduleTo,
  UNHOLD,
} from './control/actions.ts';
import { actOnMany } from './control/bulk.ts';
import type { OperationClass } from './definition/operation.ts';
import { dependenciesOf } from './dependencies/records.ts';
import type { EventName, Listener } from './events.ts';
import { checkKeys } from './input/checks.ts';
import type { Filter } from './inspection/filter.ts';
import { type HistogramOptions, histogram } from './inspection/histogram.ts';
import { type Counts, counts, type ListOptions, type ListPage, list } from './inspection/list.ts';
import { awaitResult, type ResultOptions } from './inspection/result.ts';
import { watch } from './inspection/watch.ts';
import { watchersOf } from './inspection/watchers.ts';
import { holderAmong } from './keys/holders.ts';
import { type ByKey, isByKey, rowsByKey } from './keys/lookup.ts';
import { activeGroups, type LimitGroup } from './limits/groups.ts';
import type { Logger } from './logger.ts';
import { Producer, type RecordOf } from './producer.ts';
import { listSchedules, type SchedulePage } from './recurring/schedules.ts';
import { runtimeOf } from './runtime.ts';
import { type OperationRecord, toRecord } from './state/record.ts';
import { type Step, stepsOf } from './steps/stored.ts';
import type { SliceOptions } from './store/slices.ts';
import type { When } from './time/when.ts';

/** Schedules, reads and acts, and runs nothing. It connects on first use, and only delegates. */
export class Client extends Producer {
  /** Where the store is, in words and with no credentials. */
  get location(): string {
    return runtimeOf(this).settings.location;
  }

  /** The logger that the app was given, or its default. */
  get logger(): Logger {
    return runtimeOf(this).logger;
  }

  /** Soonest first. Default: 50 of them. */
  schedules(options: { limit?: number; cursor?: string | null } = {}): Promise<SchedulePage> {
    return runtimeOf(this).withStore((client) => listSchedules(client, options));
  }

  /** The groups of limits that are in use now. Default: 50 of them. */
  limits(options: { limit?: number } = {}): Promise<LimitGroup[]> {
    return runtimeOf(this).withStore((client) => activeGroups(client, options));
  }

  /** By key, it gives the operation that holds it, or else the last that did. */
  get(id: string): Promise<OperationRecord | undefined>;
  get<C extends OperationClass>(Class: C, by: ByKey): Promise<RecordOf<C> | undefined>;
  get(name: string, by: ByKey): Promise<OperationRecord | undefined>;
  get(target: OperationClass | string, by?: ByKey): Promise<OperationRecord | undefined> {
    return runtimeOf(this).call(async () => {
      const row = isByKey(target, by)
        ? holderAmong(await rowsByKey(runtimeOf(this), target, by))
        : await readById(runtimeOf(this), target as string);
      return row && toRecord(row);
    });
  }

  /** The records of the operations that one awaits, in the order of its `after`. Default: all. */
  dependencies(id: string, options: SliceOptions = {}): Promise<OperationRecord[]> {
    const runtime = runtimeOf(this);
    return runtime.withStore(async (client) => dependenciesOf(client, await requireById(runtime, id), options));
  }

  /** The steps that an operation has done, in order. Default: all. */
  steps(id: string, options: SliceOptions = {}): Promise<Step[]> {
    const runtime = runtimeOf(this);
    return runtime.withStore(async (client) => stepsOf(client, await requireById(runtime, id), options));
  }

  /** By state; within it, scheduled operations soonest first and ended ones newest first. */
  list(options: ListOptions = {}): Promise<ListPage> {
    return runtimeOf(this).call(() => list(runtimeOf(this), options));
  }

  /** A number for each state. */
  counts(filter: Filter = {}): Promise<Counts> {
    return runtimeOf(this).call(() => counts(runtimeOf(this), filter));
  }

  /** Waits for the end, and rejects if the operation failed or was canceled. Given a record, the result is typed. */
  result<Result = unknown>(
    target: string | { id: string; result: Result | undefined },
    options: ResultOptions = {},
  ): Promise<Result> {
    const id = typeof target === 'object' && !(target instanceof Promise) ? target?.id : (target as string);
    return awaitResult(runtimeOf(this), watchersOf(runtimeOf(this)), id, options) as Promise<Result>;
  }

  /** Gives the record now and at each change of state or progress, from any process, until it has ended. */
  watch(id: string, options: { signal?: AbortSignal } = {}): AsyncGenerator<OperationRecord, void> {
    checkKeys('watch()', options, ['signal']);
    return watch(runtimeOf(this), watchersOf(runtimeOf(this)), id, options.signal);
  }

  /** Ends an operation that has not ended. A running one has its signal aborted. Resolves to whether it applied. */
  cancel(id: string): Promise<boolean>;
  cancel(Class: OperationClass | string, by: ByKey): Promise<boolean>;
  cancel(target: OperationClass | string, by?: ByKey): Promise<boolean> {
    return runtimeOf(this).call(() =>
      isByKey(target, by)
        ? actOnKey(runtimeOf(this), target, by, CANCEL)
        : act(runtimeOf(this), target as string, CANCEL),
    );
  }

  /** Schedules a failed or canceled operation for now, with all its tries. Resolves to whether it applied. */
  retry(id: string): Promise<boolean> {
    return runtimeOf(this).call(() => act(runtimeOf(this), id, RETRY));
  }

  /** Moves an operation that has not started. Resolves to whether it applied. */
  reschedule(id: string, when: When): Promise<boolean>;
  reschedule(Class: OperationClass | string, by: ByKey, when: When): Promise<boolean>;
  reschedule(target: OperationClass | string, second: ByKey | When, when?: When): Promise<boolean> {
    return runtimeOf(this).call(async () =>
      isByKey(target, second)
        ? actOnKey(runtimeOf(this), target, second, rescheduleTo(when as When))
        : act(runtimeOf(this), target as string, rescheduleTo(second)),
    );
  }

  /** Keeps an operation that has not started from running. Resolves to whether it applied. */
  hold(id: string): Promise<boolean> {
    return runtimeOf(this).call(() => act(runtimeOf(this), id, HOLD));
  }

  /** Lets a held operation run, at its own time. Resolves to whether it applied. */
  unhold(id: string): Promise<boolean> {
    return runtimeOf(this).call(() => act(runtimeOf(this), id, UNHOLD));
  }

  /** Deletes an operation that is not running, and not awaited after its end. Resolves to whether it applied. */
  delete(id: string): Promise<boolean> {
    return runtimeOf(this).call(() => act(runtimeOf(this), id, DELETE));
  }

  /** Cancels every operation that matches. Resolves to how many. */
  cancelMany(filter: Filter): Promise<number> {
    return runtimeOf(this).call(() => actOnMany(runtimeOf(this), 'cancel', filter, CANCEL));
  }

  /** Retries every failed operation that matches, and canceled ones if `state` names them. Resolves to how many. */
  retryMany(filter: Filter): Promise<number> {
    return runtimeOf(this).call(() => actOnMany(runtimeOf(this), 'retry', filter, RETRY));
  }

  /** Deletes every operation that matches and is not running. Resolves to how many. */
  deleteMany(filter: Filter): Promise<number> {
    return runtimeOf(this).call(() => actOnMany(runtimeOf(this), 'delete', filter, DELETE));
  }

  /** Hears of what happens in this process. Returns a function that stops listening. */
  on(event: EventName, listener: Listener): () => void {
    runtimeOf(this).events.on(event, listener);
    return () => this.off(event, listener);
  }

  off(event: EventName, listener: Listener): void {
    runtimeOf(this).events.off(event, listener);
  }

  /** Moves every matching operation that has not started to one time. Resolves to how many. */
  rescheduleMany(filter: Filter, when: When): Promise<number> {
    return runtimeOf(this).call(async () => actOnMany(runtimeOf(this), 'reschedule', filter, rescheduleAllTo(when)));
  }

  /** How many operations of a state fall due, or ended, in each of a run of equal spans of time. */
  histogram(options: HistogramOptions): Promise<number[]> {
    return runtimeOf(this).call(() => histogram(runtimeOf(this), options));
  }

  /** Stops everything that it started, and lets calls under way end. The process can then exit by itself. */
  close(): Promise<void> {
    const runtime = runtimeOf(this);
    return runtime.close().finally(() => watchersOf(runtime).close());
  }
}
