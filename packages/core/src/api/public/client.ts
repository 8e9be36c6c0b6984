import { checkKeys, checkNoOptions } from '../../base/input/checks.ts';
import type { Logger } from '../../base/logger.ts';
import type { When } from '../../base/time/when.ts';
import type { EventName, Listener, ListenerOptions } from '../../commit/events.ts';
import type { SliceOptions } from '../../commit/slices.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import { dependenciesOf } from '../../features/dependencies/index.ts';
import { type ByKey, holderAmong, isByKey, rowsByKey } from '../../features/keys/index.ts';
import {
  listSchedules,
  runSchedule,
  type ScheduleContext,
  type ScheduleKey,
  type SchedulePage,
  setSchedulePaused,
} from '../../features/recurring/index.ts';
import { type ClassStats, queryStats, type StatsOptions } from '../../features/stats/index.ts';
import type { TimelineEntry } from '../../features/workflows/index.ts';
import { type Step, stepsOf, timelineOf } from '../../features/workflows/index.ts';
import { activeGroups, type LimitGroup } from '../../limits/active-groups.ts';
import type { LimitChange, StoredLimitChange } from '../../limits/overrides.ts';
import { setLimit, storedChanges } from '../../limits/overrides.ts';
import { type OperationRecord, toRecord } from '../../model/record.ts';
import {
  actOnHolders,
  actOnId,
  CANCEL,
  DELETE,
  HOLD,
  PROCEED,
  RETRY,
  readById,
  requireById,
  rescheduleAllTo,
  rescheduleTo,
  rewindTo,
  UNDO,
  UNDONE_BY_HAND,
  UNHOLD,
} from '../control/actions.ts';
import { actOnMany } from '../control/bulk.ts';
import type { Filter } from '../inspection/filter.ts';
import { type HistogramOptions, histogram } from '../inspection/histogram.ts';
import { type Counts, counts, explainedRecords, type ListOptions, type ListPage, list } from '../inspection/list.ts';
import { awaitResult, type ResultOptions } from '../inspection/result.ts';
import { watch } from '../inspection/watch.ts';
import type { AppParts } from '../parts/app-parts.ts';
import { Producer, type RecordOf } from './producer.ts';

/** Schedules, reads and acts, and runs nothing. It connects on first use, and only delegates. */
export class Client extends Producer {
  /** Where the store is, in words and with no credentials. */
  get location(): string {
    return this.parts.settings.location;
  }

  /** The logger that the app was given, or its default. */
  get logger(): Logger {
    return this.parts.settings.logger;
  }

  /** Soonest first, and paused ones last. Default: 50 of them. */
  schedules(options: { limit?: number; cursor?: string | null } = {}): Promise<SchedulePage> {
    return this.withStore((store) => listSchedules(store, options));
  }

  /** Stops a schedule's ticks until it is resumed, also across deploys. Resolves to false if it was paused already. */
  pauseSchedule(Class: OperationClass | string, options: ScheduleKey = {}): Promise<boolean> {
    return this.call(() => setSchedulePaused(scheduleContextOf(this.parts), Class, options, true));
  }

  /** The ticks that it missed while paused are not made. Resolves to false if it was not paused. */
  resumeSchedule(Class: OperationClass | string, options: ScheduleKey = {}): Promise<boolean> {
    return this.call(() => setSchedulePaused(scheduleContextOf(this.parts), Class, options, false));
  }

  /** Makes one operation of a schedule now, also while it is paused. */
  runSchedule<C extends OperationClass>(Class: C, options?: ScheduleKey): Promise<RecordOf<C>>;
  runSchedule(name: string, options?: ScheduleKey): Promise<OperationRecord>;
  runSchedule(Class: OperationClass | string, options: ScheduleKey = {}): Promise<OperationRecord> {
    return this.call(async () => toRecord(await runSchedule(scheduleContextOf(this.parts), Class, options)));
  }

  /** For each class that has run in a range of time: how many finished, failed and threw, and how long they ran and waited. */
  stats(options: StatsOptions): Promise<ClassStats[]> {
    return this.withStore(async (store) => {
      await this.parts.features.flush();
      return queryStats(store, await this.parts.registry.discover(), options);
    });
  }

  /** The groups of limits that are in use now. Default: 50 of them. */
  limits(options: { limit?: number } = {}): Promise<LimitGroup[]> {
    return this.withStore((store) => activeGroups(store, options));
  }

  /**
   * Changes the numbers of a limit, named by itself or by its class, for all its groups or for one. That outlasts deploys.
   * A number that is null, or a call with no numbers, goes back to what the class says.
   */
  setLimit(target: OperationClass | string, change: LimitChange | null, ...rest: []): Promise<void> {
    const { connections, registry } = this.parts;
    return this.callWithoutOptions('setLimit', rest, async () =>
      setLimit(await connections.store(), await registry.discover(), target, change ?? {}),
    );
  }

  /** What `setLimit` has stored. */
  async *limitChanges(...rest: []): AsyncGenerator<StoredLimitChange, void> {
    yield* storedChanges(await this.callWithoutOptions('limitChanges', rest, () => this.parts.connections.store()));
  }

  /** By key, it gives the operation that holds it, or else the last that did. */
  get(id: string): Promise<OperationRecord | undefined>;
  get<C extends OperationClass>(Class: C, by: ByKey): Promise<RecordOf<C> | undefined>;
  get(name: string, by: ByKey): Promise<OperationRecord | undefined>;
  get(target: OperationClass | string, by?: ByKey, ...rest: []): Promise<OperationRecord | undefined> {
    return this.callWithoutOptions('get', rest, async () => {
      const row = isByKey(target, by)
        ? holderAmong(await rowsByKey(this.parts, target, by))
        : await readById(this.parts.connections, target as string);
      return row && (await explainedRecords(this.parts.connections, [row]))[0];
    });
  }

  /** The records of the operations that one awaits, in the order of its `after`. Default: all. */
  dependencies(id: string, options: SliceOptions = {}): Promise<OperationRecord[]> {
    return this.withStore(async (store) =>
      dependenciesOf(store, await requireById(this.parts.connections, id), options),
    );
  }

  /** The steps that an operation has done, in order. Default: all. */
  steps(id: string, options: SliceOptions = {}): Promise<Step[]> {
    return this.withStore(async (store) => stepsOf(store, await requireById(this.parts.connections, id), options));
  }

  /** An operation's steps, waits, messages, children and undos, in order. Their values are read a few at a time. */
  async *timeline(id: string, ...rest: []): AsyncGenerator<TimelineEntry, void> {
    const row = await this.callWithoutOptions('timeline', rest, () => requireById(this.parts.connections, id));
    yield* timelineOf(await this.parts.connections.store(), row);
  }

  /** By state; within it, scheduled operations soonest first and ended ones newest first. */
  list(options: ListOptions = {}, ...rest: []): Promise<ListPage> {
    return this.callWithoutOptions('list', rest, () => list(this.parts.connections, options));
  }

  /** A number for each state. */
  counts(filter: Filter = {}, ...rest: []): Promise<Counts> {
    return this.callWithoutOptions('counts', rest, () => counts(this.parts.connections, filter));
  }

  /** Waits for the end, and rejects if the operation failed or was canceled. Given a record, the result is typed. */
  result<Result = unknown>(
    target: string | { id: string; result: Result | undefined },
    options: ResultOptions = {},
  ): Promise<Result> {
    const id = typeof target === 'object' && !(target instanceof Promise) ? target?.id : (target as string);
    return awaitResult(this.parts.watchers, id, options) as Promise<Result>;
  }

  /** Gives the record now and at each change of state or progress, from any process, until it has ended. */
  watch(id: string, options: { signal?: AbortSignal } = {}): AsyncGenerator<OperationRecord, void> {
    checkKeys('watch()', options, ['signal']);
    return watch(this.parts.watchers, id, options.signal);
  }

  /** Ends an operation that has not ended. A running one has its signal aborted. Resolves to whether it applied. */
  cancel(id: string): Promise<boolean>;
  cancel(Class: OperationClass | string, by: ByKey): Promise<boolean>;
  cancel(target: OperationClass | string, by?: ByKey, ...rest: []): Promise<boolean> {
    return this.callWithoutOptions('cancel', rest, async () =>
      isByKey(target, by)
        ? actOnHolders(this.parts, await rowsByKey(this.parts, target, by), CANCEL)
        : actOnId(this.parts, target as string, CANCEL),
    );
  }

  /**
   * Schedules a failed or canceled operation for now, with all its tries. With `from`, it first rewinds one that has ended or
   * diverged to that step, and undoes what was done since. Resolves to whether it applied.
   */
  retry(id: string, options: { from?: string } = {}): Promise<boolean> {
    return this.call(() => {
      checkKeys('retry()', options, ['from']);
      return options.from === undefined ? actOnId(this.parts, id, RETRY) : rewindTo(this.parts, id, options.from);
    });
  }

  /** Lets an operation that has diverged go on with the present code, whatever it has stored. Resolves to whether it had diverged. */
  proceed(id: string, ...rest: []): Promise<boolean> {
    return this.callWithoutOptions('proceed', rest, () => actOnId(this.parts, id, PROCEED));
  }

  /** Tries again the undos of a failed or canceled operation that are owed, or with `byHand` notes that a person has done them. Resolves to whether there were any. */
  undo(id: string, options: { byHand?: boolean } = {}): Promise<boolean> {
    return this.call(() => {
      checkKeys('undo()', options, ['byHand']);
      return actOnId(this.parts, id, options.byHand === true ? UNDONE_BY_HAND : UNDO);
    });
  }

  /** Moves an operation that has not started. Resolves to whether it applied. */
  reschedule(id: string, when: When): Promise<boolean>;
  reschedule(Class: OperationClass | string, by: ByKey, when: When): Promise<boolean>;
  reschedule(target: OperationClass | string, second: ByKey | When, when?: When, ...rest: []): Promise<boolean> {
    return this.callWithoutOptions('reschedule', [when, ...rest], async () =>
      isByKey(target, second)
        ? actOnHolders(this.parts, await rowsByKey(this.parts, target, second), rescheduleTo(when as When))
        : actOnId(this.parts, target as string, rescheduleTo(second)),
    );
  }

  /** Keeps an operation that has not started from running. Resolves to whether it applied. */
  hold(id: string, ...rest: []): Promise<boolean> {
    return this.callWithoutOptions('hold', rest, () => actOnId(this.parts, id, HOLD));
  }

  /** Lets a held operation run, at its own time. Resolves to whether it applied. */
  unhold(id: string, ...rest: []): Promise<boolean> {
    return this.callWithoutOptions('unhold', rest, () => actOnId(this.parts, id, UNHOLD));
  }

  /** Deletes an operation that is not running, and not awaited after its end. Resolves to whether it applied. */
  delete(id: string, ...rest: []): Promise<boolean> {
    return this.callWithoutOptions('delete', rest, () => actOnId(this.parts, id, DELETE));
  }

  /** Cancels every operation that matches. Resolves to how many. */
  cancelMany(filter: Filter, ...rest: []): Promise<number> {
    return this.callWithoutOptions('cancelMany', rest, () => actOnMany(this.parts, 'cancel', filter, CANCEL));
  }

  /** Retries every failed operation that matches, and canceled ones if `state` names them. Resolves to how many. */
  retryMany(filter: Filter, ...rest: []): Promise<number> {
    return this.callWithoutOptions('retryMany', rest, () => actOnMany(this.parts, 'retry', filter, RETRY));
  }

  /** Deletes every operation that matches and is not running. Resolves to how many. */
  deleteMany(filter: Filter, ...rest: []): Promise<number> {
    return this.callWithoutOptions('deleteMany', rest, () => actOnMany(this.parts, 'delete', filter, DELETE));
  }

  /** Hears of what happens in this process. Returns a function that stops listening. */
  on(event: EventName, listener: Listener, options?: ListenerOptions): () => void {
    this.parts.events.on(event, listener, options);
    return () => this.off(event, listener);
  }

  off(event: EventName, listener: Listener): void {
    this.parts.events.off(event, listener);
  }

  /** Moves every matching operation that has not started to one time. Resolves to how many. */
  rescheduleMany(filter: Filter, when: When, ...rest: []): Promise<number> {
    return this.callWithoutOptions('rescheduleMany', rest, async () =>
      actOnMany(this.parts, 'reschedule', filter, rescheduleAllTo(when)),
    );
  }

  /** How many operations of a state fall due, or ended, in each of a run of equal spans of time. */
  histogram(options: HistogramOptions): Promise<number[]> {
    return this.call(() => histogram(this.parts.connections, options));
  }

  /** Stops everything that it started, and lets calls under way end. The process can then exit by itself. */
  async close(...rest: []): Promise<void> {
    checkNoOptions('close()', rest);
    const { lifetime, connections, watchers } = this.parts;
    return lifetime.close(() => connections.close()).finally(() => watchers.close());
  }
}

function scheduleContextOf({ connections, registry, features, events, settings }: AppParts): ScheduleContext {
  return { connections, registry, rules: features, events, leaseMs: settings.lease };
}
