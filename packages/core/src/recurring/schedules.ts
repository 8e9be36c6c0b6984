import type { Definition } from '../definition/definition.ts';
import { RUN_OPTIONS, type RunOptions } from '../definition/options.ts';
import { invalid } from '../errors.ts';
import { checkInteger, checkKeys, checkText } from '../input/checks.ts';
import { LIMITS } from '../input/limits.ts';
import { formatCursor, parseCursor } from '../inspection/cursor.ts';
import type { Key } from '../keys/options.ts';
import { prepare, prepareTick } from '../scheduling/draft.ts';
import { encodePolicy } from '../state/policy.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry, EntryWrite } from '../store/contract.ts';
import { deleteEntry, keyFor, putEntry } from '../store/writes.ts';
import { cronOf } from '../time/cron.ts';
import { type Duration, parseDuration } from '../time/duration.ts';
import { NOW } from '../time/when.ts';
import { decode } from '../values/codec.ts';
import { withZone } from '../windows/options.ts';
import { SCHEDULE, type ScheduleData } from './entries.ts';
import { parseRecurrence, RECURRENCE_OPTIONS, type Recurrence, type RecurrenceOptions } from './options.ts';
import { rightfulTime } from './rewind.ts';

export type RepeatOptions<Payload = unknown> = RecurrenceOptions &
  RunOptions & {
    /** Tells the schedules of a class apart, as a tenant's id does. Default: the class's key for the payload, or else the empty text. */
    key?: Key;
    cron: string;
    tags?: readonly string[];
    /** Cancels an operation that has not started this long after its tick. */
    expires?: Duration;
  } & (undefined extends Payload ? { payload?: Payload } : { payload: Payload });

export interface Schedule extends Recurrence {
  /** Of the class. */
  readonly name: string;
  /** Null for the one that the class declares. */
  readonly key: string | null;
  readonly payload: unknown;
  readonly nextAt: Date;
  /** The id of its latest operation. */
  readonly lastId: string | null;
}

export interface SchedulePage {
  readonly items: Schedule[];
  /** Null at the end. */
  readonly cursor: string | null;
}

export async function repeat(client: StoreClient, definition: Definition, given: RepeatOptions): Promise<Schedule> {
  checkKeys('repeat()', given, ['key', 'payload', 'tags', 'expires', ...RECURRENCE_OPTIONS, ...RUN_OPTIONS]);
  const { key: own, payload, cron, timezone, missed, overlap, ...rest } = given;
  const recurrence = parseRecurrence({ cron, timezone, missed, overlap }, 'repeat()');
  const options = withZone(rest, recurrence.timezone);
  if (Object.hasOwn(given, 'key') && own === undefined)
    throw invalid('key', undefined, 'must be a text. Leave it out for a single schedule.');
  if (options.expires !== undefined) parseDuration('expires', options.expires);
  const key = own ?? (definition.keyOf ? (await prepare(definition, NOW, payload, {})).ties?.key : '');
  return toSchedule(await putSchedule(client, definition, checkText('key', key), recurrence, payload, options));
}

/** A schedule whose times are unchanged keeps its next tick, so that storing it at every start loses none. */
export async function putSchedule(
  client: StoreClient,
  definition: Definition,
  key: string | null,
  recurrence: Recurrence,
  input: unknown,
  options: ScheduleData['options'],
): Promise<Entry<ScheduleData>> {
  const { policy, payload, tags, ties } = await prepareTick(definition, input, options);
  for (;;) {
    const [own, ...former] = await entriesOf(client, definition.names, key);
    const earlier = own ?? former.find(Boolean);
    const data = {
      ...recurrence,
      name: policy.name,
      key,
      options,
      payload,
      policy: encodePolicy(policy),
      tags,
      ties,
      last: earlier?.data.last,
    };
    const sameTimes = earlier?.data.cron === data.cron && earlier.data.timezone === data.timezone;
    const at = sameTimes ? await rightfulTime(client, earlier) : cronOf(data)(client.clock.now());
    const write = putEntry({ kind: SCHEDULE, key: keyFor(policy.name, key), at, data }, own);
    if (await client.commit([write, ...removals(former)])) return write.after as Entry<ScheduleData>;
  }
}

/** Resolves to whether there was one. The operations that it has made stay. */
export async function removeSchedule(
  client: StoreClient,
  names: readonly string[],
  key: string | null,
): Promise<boolean> {
  for (;;) {
    const writes = removals(await entriesOf(client, names, key));
    if (writes.length === 0) return false;
    if (await client.commit(writes)) return true;
  }
}

/** Soonest first. */
export async function listSchedules(
  { store }: StoreClient,
  options: { limit?: number; cursor?: string | null },
): Promise<SchedulePage> {
  checkKeys('schedules()', options, ['limit', 'cursor']);
  const limit = checkInteger('limit', options.limit ?? 50, 1, LIMITS.pageSize);
  const after = options.cursor ? parseCursor(options.cursor, [SCHEDULE]).mark : undefined;
  const { entries, next } = await store.scan(SCHEDULE, { after, limit: limit + 1 });
  const mark = entries.length > limit ? entries[limit - 1] : next;
  return {
    items: (entries as Entry<ScheduleData>[]).slice(0, limit).map(toSchedule),
    cursor: mark ? formatCursor({ section: SCHEDULE, mark }) : null,
  };
}

function entriesOf(
  client: StoreClient,
  names: readonly string[],
  key: string | null,
): Promise<(Entry<ScheduleData> | undefined)[]> {
  return Promise.all(names.map((name) => client.entry<ScheduleData>(SCHEDULE, keyFor(name, key))));
}

function removals(entries: readonly (Entry | undefined)[]): EntryWrite[] {
  return entries.flatMap((entry) => (entry ? [deleteEntry(entry, entry)] : []));
}

function toSchedule({ at, data }: Entry<ScheduleData>): Schedule {
  const { name, key, cron, timezone, missed, overlap } = data;
  return {
    name,
    key,
    cron,
    timezone,
    missed,
    overlap,
    payload: decode(data.payload),
    nextAt: new Date(at),
    lastId: data.last ?? null,
  };
}
