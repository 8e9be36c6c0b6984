import { inputOf, parseInTime } from '../definition/payload.ts';
import { liveLeases } from '../leases/lease.ts';
import { pausedAmong, readQueues } from '../queues/queue-entries.ts';
import type { Runtime } from '../runtime.ts';
import { prepareTick } from '../scheduling/draft.ts';
import { decodePolicy } from '../state/policy.ts';
import type { Row } from '../state/row.ts';
import type { Ties } from '../state/ties.ts';
import { create, type Draft } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry } from '../store/contract.ts';
import { deleteEntry, insertRow, keyFor, putEntry, updateRow } from '../store/writes.ts';
import { cronOf } from '../time/cron.ts';
import { MINUTE } from '../time/duration.ts';
import { describeThrown } from '../values/thrown.ts';
import { confine } from '../windows/detours.ts';
import { SCHEDULE, type ScheduleData, titleOf } from './entries.ts';
import { asMissed, ticksDue, whileOnTime } from './ticks.ts';

/** The ticks of one commit have no more than about this much payload. */
const PAYLOADS_AT_ONCE = 1_000_000;
const MOST_AT_ONCE = 100;

/** Makes the operations of schedules that are due. */
export async function fireAll(
  runtime: Runtime,
  client: StoreClient,
  entries: readonly Entry<ScheduleData>[],
  until: number,
): Promise<void> {
  const [leases, queues] = await Promise.all([liveLeases(client), readQueues(client)]);
  const served = new Set([...leases.values()].flatMap((lease) => (lease.role === 'worker' ? lease.queues : [])));
  const paused = pausedAmong(queues);
  const isServed = (queue: string): boolean => !paused.has(queue) && (runtime.isTestKit || served.has(queue));
  await Promise.all(entries.map((entry) => fire(runtime, client, entry, until, isServed)));
}

/** The operations are stored together with the schedule's next time, so of several Operators only one makes them. */
async function fire(
  runtime: Runtime,
  client: StoreClient,
  entry: Entry<ScheduleData>,
  until: number,
  isServed: (queue: string) => boolean,
): Promise<void> {
  const { data } = entry;
  // An old Operator that starts again stores its class's schedule under a name that is now a former one.
  const name = runtime.registry.find(data.name)?.policy.name ?? data.name;
  if (name !== data.name && (await client.entry(SCHEDULE, keyFor(name, data.key))))
    return void (await client.commit([deleteEntry(entry, entry)]));
  const { ticks, next } = ticksOf(runtime, entry, until);
  const draft = ticks.length > 0 ? await draftOf(runtime, client, data) : undefined;
  const now = client.clock.now();
  // With nobody to run them, ticks pass just as they do with no Operator.
  const isUnserved = !!draft && data.missed !== 'all' && !isServed(draft.policy.queue);
  const rowOf = (made: Draft, tick: number): Row => {
    const row = confine(create({ ...made, when: { at: tick }, ties: tiesOf(entry, made, tick) }, now));
    return isUnserved && data.missed === 'skip' ? whileOnTime(row) : row;
  };
  const rows = draft ? ticks.map((tick) => rowOf(draft, tick)) : [];
  const last = isUnserved && data.last !== undefined ? await client.readOne(data.last) : undefined;
  const missed = last && asMissed(last, now);
  const moved = putEntry({ ...entry, at: next, data: { ...data, last: rows.at(-1)?.id ?? data.last } }, entry);
  if (!(await client.commit([...rows.map(insertRow), ...(missed ? [updateRow(last, missed)] : []), moved]))) return;
  if (missed) runtime.events.emit('canceled', missed);
  for (const row of rows) runtime.events.emit('scheduled', row);
}

/** A schedule whose ticks cannot be worked out, as in a zone that this Node lacks, is put off so that it holds up no other. */
function ticksOf({ logger }: Runtime, { at, data }: Entry<ScheduleData>, until: number): ReturnType<typeof ticksDue> {
  try {
    const most = Math.min(Math.ceil(PAYLOADS_AT_ONCE / data.payload.length), MOST_AT_ONCE);
    return ticksDue(cronOf(data), data.missed, at, until, most);
  } catch (error) {
    const message = `The next tick of ${titleOf(data)} cannot be worked out, so it makes no operation. ${describeThrown(error).message}`;
    logger.error({ operation: data.name }, message);
    return { ticks: [], next: until + MINUTE };
  }
}

/** Runs are kept apart by a limit: the class's if it has one, and otherwise a line of the schedule's own. */
function tiesOf({ key, data }: Entry<ScheduleData>, { ties }: Draft, tick: number): Ties {
  const apart = data.overlap
    ? {}
    : ({ solo: true, line: ties?.line ?? keyFor(data.name, SCHEDULE, data.key) } as const);
  return { ...ties, ...apart, schedule: key, tick };
}

/** A payload that the class now rejects still makes its operation, which then fails where people will see it. */
async function draftOf(
  { registry, settings }: Runtime,
  client: StoreClient,
  data: ScheduleData,
): Promise<Draft | undefined> {
  const stored = { id: undefined, when: { at: 0 }, ...data, policy: decodePolicy(data.policy) };
  const definition = registry.runnerOf(stored.policy);
  if (!definition) {
    // This is an old Operator, or the class is gone. In case it is gone, operations must not pile up.
    const last = data.last === undefined ? undefined : await client.readOne(data.last);
    return data.missed !== 'all' && last?.state === 'scheduled' && last.attempts === 0 ? undefined : stored;
  }
  try {
    return await parseInTime(
      settings.lease,
      definition,
      prepareTick(definition, inputOf(definition, stored), data.options),
    );
  } catch {
    return stored;
  }
}
