import type { Limit } from '../state/policy.ts';

/** A group's entry. It is an alarm, and exists while the group has places taken, a line, a pause or recent starts. */
export const LIMIT = 'limit';

/** A place is taken from when its operation is sent. So a claim never has to be refused. */
export type Place = readonly [
  /** What its operation's row has as its turn. */
  name: string,
  id: string,
  started: 0 | 1,
  /** The schedule whose runs must not overlap. */
  solo?: string,
];

export interface Identity {
  readonly name: string;
  readonly group: string | null;
  readonly limit: Limit;
  /** Set where the class has no limit, and the line only keeps the runs of one schedule apart. */
  readonly ofSchedule?: boolean;
}

export interface Ledger extends Identity {
  places: readonly Place[];
  /** Of the rate's span, oldest first. Starts that are close together count as made at the last of them. */
  starts: [first: number, last: number, count: number][];
  pausedUntil: number;
  /** When the places are next compared with the rows, in case a process died before it could give one up. */
  checkAt: number;
}

/** A group has about as many sent and not started as there are slots, within these. More would stand in the way of other groups. */
const [LEAST_SENT, MOST_SENT] = [16, 1000];
const SPANS_IN_A_RATE = 100;

export function countOf(starts: Ledger['starts']): number {
  return starts.reduce((sum, [, , count]) => sum + count, 0);
}

/** How many more may be sent now. One that is sent and not started counts against the rate all along. */
export function vacancies({ limit, places, starts, pausedUntil }: Ledger, now: number, slots: number): number {
  if (now < pausedUntil) return 0;
  const sent = places.reduce((count, place) => count - place[2], places.length);
  const started = countOf(starts);
  const free = Math.min(
    (limit.concurrency ?? Infinity) - places.length,
    (limit.rate?.max ?? Infinity) - started - sent,
    Math.min(Math.max(slots, LEAST_SENT), MOST_SENT) - sent,
  );
  return Math.max(0, free);
}

/** Whether a start can let more be sent. If not, noting it would be a write for nothing. */
export function countsStarts({ rate, concurrency }: Limit): boolean {
  return rate !== null || (concurrency ?? Infinity) > LEAST_SENT;
}

/** It is noted after the claim, so the time errs on the safe side. */
export function noteStart(ledger: Ledger, name: string, now: number): void {
  const index = ledger.places.findIndex((place) => place[0] === name);
  const place = ledger.places[index];
  if (!place || place[2] === 1) return;
  ledger.places = ledger.places.with(index, place.with(2, 1) as unknown as Place);
  const { rate } = ledger.limit;
  if (!rate) return;
  const [first = -Infinity, last = now, count = 0] = ledger.starts.at(-1) ?? [];
  if (now - first < rate.per / SPANS_IN_A_RATE)
    ledger.starts = ledger.starts.with(-1, [first, Math.max(last, now), count + 1]);
  else ledger.starts = [...ledger.starts, [now, now, 1]];
}

export function forgetOldStarts(ledger: Ledger, now: number): void {
  if (ledger.starts.length > 0)
    ledger.starts = ledger.starts.filter(([, last]) => last + (ledger.limit.rate?.per ?? 0) > now);
}

/** When the passing of time alone next changes what may be sent. */
export function nextChange({ limit, starts, pausedUntil }: Ledger, now: number): number {
  return now < pausedUntil ? pausedUntil : (starts[0]?.[1] ?? Infinity) + (limit.rate?.per ?? 0);
}

/** When the last start stops counting, and an idle group can be forgotten. */
export function lastChange({ limit, starts }: Ledger): number {
  return (starts.at(-1)?.[1] ?? Infinity) + (limit.rate?.per ?? 0);
}
