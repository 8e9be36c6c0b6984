/** Work that has been due for long and has not started, by what it waits for: an Operator, a worker or a limit. */

import { minBy, sumBy } from 'es-toolkit';
import { show } from '../../base/errors.ts';
import { formatDuration, MINUTE } from '../../base/time/duration.ts';
import { WAKE } from '../../features/workflows/index.ts';
import { queuedUntil } from '../../jobs/queued-pages.ts';
import { explainWaiting } from '../../limits/explain.ts';
import { type LongestWaiting, longestWaiting } from '../../limits/held-back.ts';
import { permitLaneOf } from '../../model/lanes.ts';
import { toRecord } from '../../model/record.ts';
import { groupOf, type Row } from '../../model/row.ts';
import { amount, command, type Found, type Survey } from './item.ts';
import { hasOperator } from './processes.ts';

const LATE_MS = MINUTE;
const MOST_TIMERS = 1000;

export async function lateness(survey: Survey): Promise<Found[]> {
  return (await Promise.all([notQueued(survey), notWoken(survey), notTaken(survey), behindLimits(survey)])).flat();
}

function describe(count: number, isLowerBound: boolean, of: string, lateBy: number): string {
  return `${amount(count, `operation${of} is`, `operations${of} are`, isLowerBound)} late${count > 1 ? ', the oldest' : ''} by ${formatDuration(lateBy)}`;
}

/** Where Operators pass only now and then, what has fallen due since the last pass is on time. */
function lateForOperators({ status, now }: Survey): number {
  const isPeriodic = hasOperator(status) && status.operators.every(({ cron }) => cron !== null);
  return (isPeriodic ? Number(status.lastPassAt) : now) - LATE_MS;
}

function remedyForOperators({ status }: Survey): string {
  return hasOperator(status)
    ? `An Operator is running, but is behind, is stuck or lacks the class. Look at its log, and run ${command('doctor')}.`
    : `Start an Operator with ${command('operator')}.`;
}

/** No filter tells these from the other suspended workflows. */
async function notWoken(survey: Survey): Promise<Found[]> {
  const { entries } = await survey.store.driver.scan(WAKE, { until: lateForOperators(survey), limit: MOST_TIMERS });
  if (!entries[0]) return [];
  const [count, isLowerBound, since] = [entries.length, entries.length === MOST_TIMERS, entries[0].at];
  const message = `${describe(count, isLowerBound, '', survey.now - since)}, and not yet woken from a sleep or a timeout.`;
  return [
    {
      kind: 'late',
      subject: 'asleep',
      message,
      remedy: remedyForOperators(survey),
      count,
      isLowerBound,
      since,
      filter: { state: 'waiting' },
    },
  ];
}

async function notQueued(survey: Survey): Promise<Found[]> {
  const { store, status, now } = survey;
  const until = lateForOperators(survey);
  if (!status.nextDueAt || Number(status.nextDueAt) > until) return [];
  const { reader } = store.driver;
  const fronts = await reader.fronts('scheduled', await reader.lanesOf('scheduled'), until);
  const since = minBy(fronts, ({ first }) => first.at)?.first.at;
  if (since === undefined) return [];
  const [count, isLowerBound] = [sumBy(fronts, (front) => front.count), fronts.some((front) => front.isLowerBound)];
  return [
    {
      kind: 'late',
      subject: 'scheduled',
      message: `${describe(count, isLowerBound, '', now - since)}, and not yet queued.`,
      remedy: remedyForOperators(survey),
      count,
      isLowerBound,
      since,
      filter: { state: 'scheduled', to: new Date(until) },
    },
  ];
}

async function notTaken(survey: Survey): Promise<Found[]> {
  const { store, status, now } = survey;
  if (status.counts.queued === 0) return [];
  const until = now - LATE_MS;
  return [...(await queuedUntil(store, until))].map(([queue, { first, count, isLowerBound }]) => {
    const [cause, remedy] = whyNotTaken(survey, first);
    return {
      kind: 'late',
      subject: `queued ${queue}`,
      message: `${describe(count, isLowerBound, ` of the queue ${queue}`, now - first.shouldRunAt)}. ${cause}`,
      remedy,
      count,
      isLowerBound,
      since: first.shouldRunAt,
      filter: { queue, state: 'queued', to: new Date(until) },
    };
  });
}

function whyNotTaken({ status }: Survey, { id, policy: { queue }, reason }: Row): [cause: string, remedy: string] {
  const own = status.queues.find(({ name }) => name === queue);
  const workers = status.workers.filter(({ queues }) => queues.includes(queue));
  const addWorker = command('worker', '--queues', queue);
  if (own?.paused) return ['The queue is paused.', `Resume it with ${command('queues', 'resume', queue)}.`];
  if (!own?.workers) return ['No worker serves the queue.', `Start one with ${addWorker}.`];
  if (reason)
    return [`Of the oldest: ${reason}`, `See ${command('show', id)}. Another worker may take it: ${addWorker}.`];
  if (workers.length > 0 && workers.every(({ busySlots, concurrency }) => busySlots >= concurrency))
    return ['All slots of its workers are in use.', `Raise their concurrency, or add a worker: ${addWorker}.`];
  return [
    'Its workers are not keeping up.',
    `See what they run with ${command('status')}, or add a worker: ${addWorker}.`,
  ];
}

/** The items of a batch are on time while it gathers. */
async function behindLimits({ store, status, now }: Survey): Promise<Found[]> {
  const firsts = await longestWaiting(
    store,
    status.classes.filter(({ counts }) => counts.waiting > 0),
    now - LATE_MS,
  );
  const reasons = await explainWaiting(
    store,
    firsts.map(({ row }) => row),
  );
  const describeFront = async ({ row, allowance, pausedUntil }: LongestWaiting): Promise<Found[]> => {
    const { name, queue, limit } = row.policy;
    const until = now - LATE_MS - allowance;
    const [front] = await store.driver.reader.fronts('waiting', [permitLaneOf(row.policy)], until, firsts.length);
    if (!front) return [];
    const group = groupOf(row) === undefined ? '' : `, in the group ${show(groupOf(row))}`;
    const pause =
      pausedUntil && `A run has postponed its whole group, for another ${formatDuration(pausedUntil - now)}.`;
    const reason = pause || (reasons.get(row) ?? toRecord({ ...row, result: null, progress: null }, null).reason);
    return [
      {
        kind: 'late',
        subject: `waiting ${queue} ${name}`,
        message: `${describe(front.count, front.isLowerBound, ` of ${name}`, now - front.first.at)}. Of the oldest${group}: ${reason}`,
        remedy: pause
          ? `See why with ${command('list', '--name', name)}. The group goes on by itself.`
          : limit && !limit.order
            ? `See what fills the limit with ${command('limits')}, or raise it with ${command('limits', 'set')}.`
            : `See what is ahead of it with ${command('show', row.id)}.`,
        count: front.count,
        isLowerBound: front.isLowerBound,
        since: front.first.at,
        filter: { name, queue, state: 'waiting', ready: true, to: new Date(until) },
      },
    ];
  };
  return (await Promise.all(firsts.map(describeFront))).flat();
}
