/** What keeps work from running at all: missing processes, classes that none has, and pauses. */

import { sumBy, uniq } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import { formatDuration } from '../../base/time/duration.ts';
import { liveConsumers } from '../../jobs/consumers.ts';
import { readQueues } from '../../jobs/queue-entries.ts';
import { earliestQueued } from '../../jobs/queued-pages.ts';
import { unknownClassIn } from '../../model/lanes.ts';
import { decodePolicy } from '../../model/policy.ts';
import { PENDING, type State } from '../../model/row.ts';
import { JOB } from '../../ports/job-entry.ts';
import type { Counts } from '../inspection/list.ts';
import type { Status } from '../inspection/status.ts';
import { amount, command, type Found, type Survey } from './item.ts';
import type { Schedules } from './schedules.ts';

/** The states of the operations that need a worker sooner or later. */
const FOR_WORKERS = ['running', 'queued', 'scheduled', 'waiting'] as const;

export async function processes(survey: Survey, schedules: Schedules): Promise<Found[]> {
  const all = await Promise.all([workers(survey, schedules), unknownClasses(survey), pausedQueues(survey)]);
  return [...operator(survey), ...all.flat()];
}

export function hasOperator({ operators, hasCrontab }: Status): boolean {
  return operators.length > 0 || hasCrontab;
}

function countIn(counts: Counts | undefined, states: readonly State[]): number {
  return sumBy(states, (state) => counts?.[state] ?? 0);
}

function operator({ status, now }: Survey): Found[] {
  if (hasOperator(status)) return [];
  const overdue = status.nextDueAt ? now - Number(status.nextDueAt) : 0;
  const effect =
    overdue > 0
      ? `Work has been due for ${formatDuration(overdue)}, and is not being queued.`
      : 'Nothing is queued, and no schedule ticks.';
  return [
    {
      kind: 'no-operator',
      message: `No Operator is running. ${effect}`,
      remedy: `Start one with ${command('operator')}, or run ${command('queue')} from a crontab.`,
      count: status.counts.scheduled,
      since: Number(status.lastPassAt ?? status.nextDueAt ?? now),
      filter: { state: 'scheduled' },
    },
  ];
}

async function workers({ store, status }: Survey, { active }: Schedules): Promise<Found[]> {
  const found = async (queue: string | undefined, counts: Counts | undefined): Promise<Found> => {
    const count = countIn(counts, FOR_WORKERS);
    const effect =
      count > 0 ? `${amount(count, 'operation', 'operations')} cannot run.` : 'What falls due will not run.';
    const earliest = async (): Promise<number | undefined> =>
      queue === undefined
        ? (await store.driver.scan(JOB, { limit: 1 })).entries[0]?.at
        : (await earliestQueued(store, [queue])).get(queue);
    const oldest = counts?.queued ? await earliest() : undefined;
    return {
      kind: 'no-worker',
      subject: queue,
      message: `${queue === undefined ? 'No worker is running' : `No worker serves the queue ${queue}`}. ${effect}`,
      remedy: `Start one with ${queue === undefined ? command('worker') : command('worker', '--queues', queue)}.`,
      count,
      since: oldest,
      filter: { ...(queue !== undefined && { queue }), state: FOR_WORKERS },
    };
  };
  if (status.workers.length === 0 && !status.hasConsumer) return [await found(undefined, status.counts)];
  const isConsumed = await liveConsumers(store);
  const byName = new Map(status.queues.map((queue) => [queue.name, queue]));
  const needed = uniq([
    ...status.queues.filter(({ counts }) => countIn(counts, FOR_WORKERS) > 0).map(({ name }) => name),
    ...active.map(({ data }) => decodePolicy(data.policy).queue),
  ]);
  const isServed = (queue: string): boolean =>
    isConsumed(queue) || status.workers.some(({ servesAll, queues }) => servesAll || queues.includes(queue));
  return Promise.all(
    needed
      .filter((queue) => !isServed(queue) && !byName.get(queue)?.paused)
      .map((queue) => found(queue, byName.get(queue)?.counts)),
  );
}

/** An Operator moves the operations of a class that it lacks to a lane of their own. A worker lists such a class in its lease. */
async function unknownClasses({ store, status, now }: Survey): Promise<Found[]> {
  const { reader } = store.driver;
  const lanes = (await reader.lanesOf('scheduled')).filter(unknownClassIn);
  const fronts = await reader.fronts('scheduled', lanes, now);
  const ofOperators = uniq(fronts.map(({ lane }) => defined(unknownClassIn(lane)))).map((name): Found => {
    const own = fronts.filter(({ lane }) => unknownClassIn(lane) === name);
    return {
      kind: 'unknown-class',
      subject: name,
      message: `No Operator knows the class ${name}.`,
      remedy:
        'Deploy one that has it, in the version that was stored. If the class is gone for good, cancel its operations.',
      count: sumBy(own, ({ count }) => count),
      isLowerBound: own.some(({ isLowerBound }) => isLowerBound),
      since: Math.min(...own.map(({ first }) => first.at)),
      filter: { name, state: 'scheduled', to: new Date(now) },
    };
  });
  const stuck = status.classes.filter(({ name, queue, counts }) => {
    const serving = status.workers.filter(({ queues }) => queues.includes(queue));
    return counts.queued > 0 && serving.length > 0 && serving.every(({ lacks }) => lacks.includes(name));
  });
  const earliest = await earliestQueued(store, uniq(stuck.map(({ queue }) => queue)));
  const ofWorkers = stuck.map(
    ({ name, queue, counts }): Found => ({
      kind: 'unknown-class',
      subject: `${name} ${queue}`,
      message: `No worker knows the class ${name} in the queue ${queue}.`,
      remedy:
        'Deploy one for that queue that has it, in the version that was stored. If the class is gone for good, cancel its operations.',
      count: counts.queued,
      since: earliest.get(queue),
      filter: { name, queue, state: 'queued' },
    }),
  );
  return [...ofOperators, ...ofWorkers];
}

async function pausedQueues({ store, status }: Survey): Promise<Found[]> {
  const entries = await readQueues(store);
  return status.queues
    .filter(({ paused }) => paused)
    .map(({ name, counts }) => ({
      kind: 'paused-queue',
      subject: name,
      message: `The queue ${name} is paused. It holds ${amount(countIn(counts, PENDING), 'pending operation', 'pending operations')}.`,
      remedy: `Resume it with ${command('queues', 'resume', name)}.`,
      count: countIn(counts, PENDING),
      since: entries.get(name)?.data.since,
      filter: { queue: name, state: PENDING },
    }));
}
