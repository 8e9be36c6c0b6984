import { groupBy, isNotNil } from 'es-toolkit';
import { defined, show } from '../../base/errors.ts';
import { keyFor } from '../../base/values/key-for.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { latestOutcomes, PAUSED_AT, recentIdsOf, SCHEDULE, type ScheduleData } from '../../features/recurring/index.ts';
import { PENDING } from '../../model/row.ts';
import type { Entry } from '../../ports/store.ts';
import { amount, command, type Found, type Survey } from './item.ts';

/** Of more schedules than this, those that tick next are looked at. */
const MOST_READ = 500;

export interface Schedules {
  readonly active: readonly Entry<ScheduleData>[];
  readonly paused: readonly Entry<ScheduleData>[];
}

export async function readSchedules({ driver }: StoreGateway): Promise<Schedules> {
  const [active, paused] = await Promise.all([
    driver.scan(SCHEDULE, { until: PAUSED_AT - 1, limit: MOST_READ }),
    driver.scan(SCHEDULE, { after: { at: PAUSED_AT, key: '' }, limit: MOST_READ }),
  ]);
  return { active: active.entries, paused: paused.entries } as Schedules;
}

/** One item for each class, since a class can have a schedule for each tenant. */
export async function scheduleTrouble({ store }: Survey, { active, paused }: Schedules): Promise<Found[]> {
  const outcomes = await latestOutcomes(
    store.driver,
    active.map(({ data }) => recentIdsOf(data)),
  );
  const failing = outcomes.filter(isNotNil).filter(({ outcome }) => outcome === 'failed' || outcome === 'retrying');
  const [areMoreActive, areMorePaused] = [active.length === MOST_READ, paused.length === MOST_READ];
  const byClass = <Item extends { name: string }>(items: Item[]): [string, Item[]][] =>
    Object.values(groupBy(items, ({ name }) => keyFor(name))).map((own) => [defined(own[0]).name, own]);
  return [
    ...byClass(failing).map(
      ([name, own]): Found => ({
        kind: 'failing-schedule',
        subject: name,
        message: `The latest run of ${amount(own.length, 'schedule', 'schedules', areMoreActive).toLowerCase()} went wrong. Its class is ${name}.`,
        remedy: `See why with ${command('list', '--name', name)}.`,
        count: own.length,
        isLowerBound: areMoreActive,
        since: Math.min(...own.map(({ at }) => at)),
        filter: { name, state: ['running', 'failed', ...PENDING] },
      }),
    ),
    ...byClass(paused.map(({ data }) => data)).map(
      ([name, own]): Found => ({
        kind: 'paused-schedule',
        subject: name,
        message: `${amount(own.length, 'schedule is', 'schedules are', areMorePaused)} paused. Its class is ${name}${own[0]?.key ? `, and the key of one is ${show(own[0].key)}` : ''}.`,
        remedy: `A paused schedule makes nothing until ${command('schedules', 'resume', name)}, with its --key if it has one.`,
        count: own.length,
        isLowerBound: areMorePaused,
        since: undefined,
        filter: { name },
      }),
    ),
  ];
}
