import { omit } from 'es-toolkit';
import { invalid } from '../../base/errors.ts';
import { checkInteger, checkKeys, checkText } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import { cronOf } from '../../base/time/cron.ts';
import { type Duration, parseDuration } from '../../base/time/duration.ts';
import { NOW } from '../../base/time/when.ts';
import { decode } from '../../base/values/codec.ts';
import { keyFor } from '../../base/values/key-for.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Definition } from '../../definition/definition.ts';
import { prepareDraft } from '../../definition/draft.ts';
import { RUN_OPTIONS, type RunOptions } from '../../definition/options.ts';
import { decodePolicy, encodePolicy } from '../../model/policy.ts';
import { formatCursor, parseCursor } from '../../ports/cursor.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { Entry, EntryWrite } from '../../ports/store.ts';
import { deleteEntry, setTimer } from '../../ports/writes.ts';
import type { Key, KeyedClass } from '../keys/index.ts';
import { type WindowClassOptions, withZone } from '../windows/index.ts';
import { prepareTick, recentIdsOf, SCHEDULE, type ScheduleData, type TickOptions } from './entries.ts';
import { parseRecurrence, RECURRENCE_OPTIONS, type Recurrence, type RecurrenceOptions } from './options.ts';
import { correctedTime } from './rewind.ts';

export type RepeatOptions<Payload = unknown> = RecurrenceOptions &
  RunOptions &
  Pick<WindowClassOptions, 'window'> & {
    /** Tells the schedules of a class apart, as a tenant's id does. Default: the class's key for the payload, or else the empty text. */
    key?: Key;
    cron: string;
    tags?: readonly string[];
    /** Cancels an operation that has not started this long after its tick. */
    expires?: Duration;
  } & (undefined extends Payload ? { payload?: Payload } : { payload: Payload });

export interface Schedule extends Recurrence {
  /** The name of the class. */
  readonly name: string;
  /** Null for the one that the class declares. */
  readonly key: string | null;
  readonly payload: unknown;
  /** The queue of its operations. */
  readonly queue: string;
  readonly paused: boolean;
  /** While it is paused, the tick that would come if it were resumed now. */
  readonly nextAt: Date;
  /** The id of its latest operation. */
  readonly lastId: string | null;
  /** The ids of its latest five, newest first. */
  readonly recentIds: readonly string[];
}

export interface SchedulePage {
  readonly items: Schedule[];
  /** Null at the end. */
  readonly cursor: string | null;
}

export async function repeat(
  store: StoreGateway,
  rules: FeatureSet,
  definition: Definition & KeyedClass,
  given: RepeatOptions,
): Promise<Schedule> {
  checkKeys('repeat()', given, ['key', 'payload', 'tags', 'expires', ...RECURRENCE_OPTIONS, ...RUN_OPTIONS, 'window']);
  const { key: own, payload, cron, timezone, missed, overlap, ...rest } = given;
  const recurrence = parseRecurrence({ cron, timezone, missed, overlap }, 'repeat()');
  const options = withZone(rest, recurrence.timezone);
  if (Object.hasOwn(given, 'key') && own === undefined)
    throw invalid('key', undefined, 'must be a text. Leave it out for a single schedule.');
  if (options.expires !== undefined) parseDuration('expires', options.expires);
  const key = own ?? (definition.keyOf ? (await prepareDraft(rules, definition, NOW, payload, {})).features?.key : '');
  const request = { key: checkText('key', key), recurrence, payload, options };
  return toSchedule(await putSchedule(store, rules, definition, request), store.clock.now());
}

interface ScheduleRequest {
  /** Null for the schedule that the class declares. */
  readonly key: string | null;
  readonly recurrence: Recurrence;
  readonly payload: unknown;
  readonly options: TickOptions;
}

/** A schedule whose times are unchanged keeps its next tick, so that storing it at every start loses none. A pause stays in any case. */
export async function putSchedule(
  store: StoreGateway,
  rules: FeatureSet,
  definition: Definition,
  { key, recurrence, payload: input, options }: ScheduleRequest,
): Promise<Entry<ScheduleData>> {
  const { policy, payload, tags, features } = await prepareTick(rules, definition, input, options);
  for (;;) {
    const [own, ...former] = await entriesOf(store, definition.names, key);
    const earlier = own ?? former.find(Boolean);
    const data = {
      ...recurrence,
      name: policy.name,
      key,
      options,
      payload,
      policy: encodePolicy(policy),
      tags,
      // Each tick gets defaults of its own.
      ties: features && omit(features, ['defaults', 'provisional']),
      last: earlier?.data.last,
      recent: earlier?.data.recent,
      paused: earlier?.data.paused,
    };
    const sameTimes = earlier?.data.cron === data.cron && earlier.data.timezone === data.timezone;
    const at =
      earlier && (sameTimes || data.paused) ? await correctedTime(store, earlier) : cronOf(data)(store.clock.now());
    const write = setTimer({ kind: SCHEDULE, key: keyFor(policy.name, key), at, data }, own);
    if (await store.commit([write, ...removals(former)])) return write.after as Entry<ScheduleData>;
  }
}

/** Resolves to whether there was one. The operations that it has made stay. */
export async function removeSchedule(
  store: StoreGateway,
  names: readonly string[],
  key: string | null,
): Promise<boolean> {
  for (;;) {
    const writes = removals(await entriesOf(store, names, key));
    if (writes.length === 0) return false;
    if (await store.commit(writes)) return true;
  }
}

/** Soonest first, and paused ones last. */
export async function listSchedules(
  { driver, clock }: StoreGateway,
  options: { limit?: number; cursor?: string | null },
): Promise<SchedulePage> {
  checkKeys('schedules()', options, ['limit', 'cursor']);
  const limit = checkInteger('limit', options.limit ?? 50, 1, LIMITS.pageSize);
  const after = options.cursor ? parseCursor(options.cursor, [SCHEDULE]).mark : undefined;
  const { entries, next } = await driver.scan(SCHEDULE, { after, limit: limit + 1 });
  const mark = entries.length > limit ? entries[limit - 1] : next;
  return {
    items: (entries as Entry<ScheduleData>[]).slice(0, limit).map((entry) => toSchedule(entry, clock.now())),
    cursor: mark ? formatCursor({ section: SCHEDULE, mark }) : null,
  };
}

export function entriesOf(
  store: StoreGateway,
  names: readonly string[],
  key: string | null,
): Promise<(Entry<ScheduleData> | undefined)[]> {
  return Promise.all(names.map((name) => store.entry<ScheduleData>(SCHEDULE, keyFor(name, key))));
}

function removals(entries: readonly (Entry | undefined)[]): EntryWrite[] {
  return entries.flatMap((entry) => (entry ? [deleteEntry(entry, entry)] : []));
}

function toSchedule({ at, data }: Entry<ScheduleData>, now: number): Schedule {
  const { name, key, cron, timezone, missed, overlap } = data;
  return {
    name,
    key,
    cron,
    timezone,
    missed,
    overlap,
    payload: decode(data.payload),
    queue: decodePolicy(data.policy).queue,
    paused: !!data.paused,
    nextAt: new Date(data.paused ? cronOf(data)(now) : at),
    lastId: recentIdsOf(data)[0] ?? null,
    recentIds: recentIdsOf(data),
  };
}
