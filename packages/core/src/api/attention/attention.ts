import { status } from '../inspection/status.ts';
import type { AppParts } from '../parts/app-parts.ts';
import { failures } from './failures.ts';
import { ATTENTION_LEVELS, type Attention, type Found, type Survey } from './item.ts';
import { lateness } from './lateness.ts';
import { processes } from './processes.ts';
import { readSchedules, scheduleTrouble } from './schedules.ts';
import { slowdowns } from './slowdowns.ts';

export { ATTENTION_LEVELS, type Attention, type AttentionKind } from './item.ts';

const KINDS = Object.keys(ATTENTION_LEVELS);

/** Every check reads counts, the fronts of indexes or a bounded sample, so the time does not grow with the store. */
export async function attention({
  connections,
  features,
  settings,
}: Pick<AppParts, 'connections' | 'features' | 'settings'>): Promise<Attention[]> {
  const store = await connections.store();
  const [present, schedules] = await Promise.all([
    status(store, settings.kind),
    readSchedules(store),
    features.flush(),
  ]);
  const survey: Survey = { store, status: present, now: Number(present.now) };
  const found: Found[][] = await Promise.all([
    processes(survey, schedules),
    lateness(survey),
    failures(survey),
    slowdowns(survey),
    scheduleTrouble(survey, schedules),
  ]);
  const complete = ({
    kind,
    subject = '',
    message,
    remedy,
    count,
    isLowerBound = false,
    since = Infinity,
    filter,
  }: Found): Attention => ({
    kind,
    subject,
    level: ATTENTION_LEVELS[kind],
    message,
    remedy,
    count,
    isLowerBound,
    since: new Date(Math.min(since, survey.now)),
    filter,
  });
  return found
    .flat()
    .map(complete)
    .sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || (a.subject < b.subject ? -1 : 1));
}
