import { defined } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import { cronOf } from '../../base/time/cron.ts';
import { MINUTE } from '../../base/time/duration.ts';
import { keyFor } from '../../base/values/key-for.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { liveConsumers } from '../../jobs/consumers.ts';
import { liveLeases } from '../../jobs/processes.ts';
import { pausedAmong, readQueues } from '../../jobs/queue-entries.ts';
import { decodePolicy } from '../../model/policy.ts';
import type { Row } from '../../model/row.ts';
import type { Draft } from '../../model/transitions.ts';
import type { Entry } from '../../ports/store.ts';
import { deleteEntry, insertRow, setTimer, updateRow } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';
import { SCHEDULE, type ScheduleData, titleOf, withLatest } from './entries.ts';
import { draftOfTick, rowOfTick } from './tick-rows.ts';
import { cancelAsMissed, expiringWhenLate, ticksDue } from './ticks.ts';

/** The ticks of one commit have no more than about this many characters of payload. */
const PAYLOADS_AT_ONCE = 1_000_000;
const MOST_AT_ONCE = 100;

/** Makes the operations of the schedules that are due. */
export async function fireSchedules(
  context: FeatureContext,
  entries: readonly Entry<ScheduleData>[],
  until: number,
): Promise<void> {
  const store = await context.connections.store();
  const [leases, queues, isConsumed] = await Promise.all([liveLeases(store), readQueues(store), liveConsumers(store)]);
  const served = new Set([...leases.values()].flatMap((lease) => (lease.role === 'worker' ? lease.queues : [])));
  const paused = pausedAmong(queues);
  const isServed = (queue: string): boolean =>
    !paused.has(queue) && (context.isTestKit || served.has(queue) || isConsumed(queue));
  await Promise.all(entries.map((entry) => fire(context, store, entry, until, isServed)));
}

/** The operations are stored together with the schedule's next time, so of several Operators only one makes them. */
async function fire(
  context: FeatureContext,
  store: StoreGateway,
  entry: Entry<ScheduleData>,
  until: number,
  isServed: (queue: string) => boolean,
): Promise<void> {
  const { registry, rules, events, logger } = context;
  const { data } = entry;
  // An old Operator that restarts stores its class's schedule again, under what is now a former name. That copy is dropped.
  const name = registry.find(data.name)?.policy.name ?? data.name;
  if (name !== data.name && (await store.entry(SCHEDULE, keyFor(name, data.key))))
    return void (await store.commit([deleteEntry(entry, entry)]));

  const { ticks, next } = ticksOf(logger, entry, until);
  const draft = ticks.length > 0 ? await draftOf(context, store, data) : undefined;
  const now = store.clock.now();
  // While no worker serves the queue, `missed` applies just as it does while no Operator runs.
  const isUnserved = !!draft && data.missed !== 'all' && !isServed(draft.policy.queue);
  const rowFor = (made: Draft, tick: number): Row => {
    const row = rowOfTick(rules, entry, made, tick, now);
    return isUnserved && data.missed === 'skip' ? expiringWhenLate(row) : row;
  };
  const rows: Row[] = [];
  // A default such as `randomUUID()` must not be the same for two ticks.
  for (const tick of draft ? ticks : [])
    rows.push(rowFor(rows[0] && draft?.features?.defaults ? await draftOfTick(context, data) : defined(draft), tick));
  const last = isUnserved && data.last !== undefined ? await store.readOne(data.last) : undefined;
  const missed = last && cancelAsMissed(last, now);
  const moved = setTimer(
    { ...entry, at: next, data: { ...withLatest(data, rows), last: rows.at(-1)?.id ?? data.last } },
    entry,
  );
  if (!(await store.commit([...rows.map(insertRow), ...(missed ? [updateRow(last, missed)] : []), moved]))) return;
  if (missed) events.emit('canceled', missed);
  for (const row of rows) events.emit('scheduled', row);
}

/** A schedule whose ticks cannot be worked out, as in a zone that this Node lacks, is put off so that it holds up no other. */
function ticksOf(logger: Logger, { at, data }: Entry<ScheduleData>, until: number): ReturnType<typeof ticksDue> {
  try {
    const most = Math.min(Math.ceil(PAYLOADS_AT_ONCE / data.payload.length), MOST_AT_ONCE);
    return ticksDue(cronOf(data), data.missed, at, until, most);
  } catch (error) {
    const message = `The next tick of ${titleOf(data)} cannot be worked out, so it makes no operation. ${describeThrown(error).message}`;
    logger.error({ operation: data.name }, message);
    return { ticks: [], next: until + MINUTE };
  }
}

/** With no class, either this Operator is old or the class is gone. In case it is gone, operations must not pile up. */
async function draftOf(context: FeatureContext, store: StoreGateway, data: ScheduleData): Promise<Draft | undefined> {
  const mayPileUp = !context.registry.classFor(decodePolicy(data.policy)) && data.missed !== 'all';
  const last = mayPileUp && data.last !== undefined ? await store.readOne(data.last) : undefined;
  return last?.state === 'scheduled' && last.attempts === 0 ? undefined : draftOfTick(context, data);
}
