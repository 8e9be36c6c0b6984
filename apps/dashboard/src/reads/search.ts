/** A search lives in the URL, so that it can be linked to. It is a filter of core, and conditions that only the dashboard has. */

import type { Filter, Row, State } from '@operant/core';
import {
  checkFilter,
  decode,
  dueSince,
  hasEnded,
  lastErrorOf,
  limitKeysOf,
  maskText,
  owesUndos,
  PENDING,
  STATES,
  searchableText,
} from '@operant/core';
import { FieldError, inField } from '../errors.ts';
import type { LocalTime } from '../local-time.ts';
import { describeCause, idOfCause } from './cause.ts';
import { parsePayloadCondition } from './payload-condition.ts';

/** For each condition, the words that come before its value. */
const WORDS = {
  state: 'state',
  name: 'class',
  queue: 'queue',
  tag: 'tag',
  key: 'key',
  group: 'group',
  where: 'payload',
  error: 'error has',
  from: 'from',
  to: 'to',
  parent: 'children of',
  dependenciesOf: 'dependencies of',
  dependantsOf: 'dependants of',
  retrying: 'retrying',
  threw: 'a try threw',
  undos: 'steps could not be undone',
  diverged: 'diverged from the code',
  blocking: 'blocks its ordered group',
  ready: 'waits only for its time, a limit or a worker',
  pending: 'has not started',
  unfinished: 'has not ended',
  cause: 'one cause of failure',
  schedule: 'made by one schedule',
  limit: 'held back by',
  ranOver: 'an attempt ran for at least (ms)',
  waitedOver: 'an attempt waited for at least (ms)',
} as const;

export type SearchField = keyof typeof WORDS;
export type Search = Partial<Record<SearchField, string>>;

/** Spaces around these are part of them. The page's script trims what a person types. */
const EXACT: readonly SearchField[] = ['tag', 'key', 'group', 'limit', 'parent', 'dependenciesOf', 'dependantsOf'];
const FLAGS: readonly SearchField[] = [
  'retrying',
  'threw',
  'undos',
  'diverged',
  'blocking',
  'ready',
  'pending',
  'unfinished',
  'cause',
  'schedule',
];

export function searchOf(query: URLSearchParams): Search {
  const textOf = (field: SearchField): string | undefined =>
    EXACT.includes(field) ? (query.get(field) ?? undefined) : query.get(field)?.trim();
  const entries = (Object.keys(WORDS) as SearchField[]).map((field) => [field, textOf(field)]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

/** For the filter of an item that needs attention. */
export function searchFor({ state, name, queue, to, retrying, owing, diverged, blocking, ready }: Filter): Search {
  const states: readonly State[] = [state ?? []].flat();
  const flags = {
    retrying,
    undos: owing,
    diverged,
    blocking,
    ready,
    [states.includes('running') ? 'unfinished' : 'pending']: states.length > 1,
  };
  return {
    ...Object.fromEntries(Object.entries(flags).flatMap(([flag, isSet]) => (isSet ? [[flag, 'yes']] : []))),
    state: states.length === 1 ? states[0] : undefined,
    name: name as string | undefined,
    queue,
    to: (to as Date | undefined)?.toISOString(),
  };
}

/** The states that a search is narrowed to, whatever state is chosen beside that. */
export function statesIn({ pending, unfinished }: Search): readonly State[] {
  return pending ? PENDING : STATES.filter((state) => !unfinished || !hasEnded(state));
}

/** A time that a link has put there is shown as the reader's clocks show it. */
export function shownValue(field: SearchField, value: string, local: LocalTime): string {
  const time = (field === 'from' || field === 'to') && /^\d{4}-.*Z$/.test(value) ? Date.parse(value) : Number.NaN;
  return Number.isNaN(time) ? value : local.stamp(time, time % 1000 === 0 ? 'second' : 'millisecond');
}

export function describeCondition(field: SearchField, value: string, local: LocalTime): string {
  return FLAGS.includes(field) ? WORDS[field] : `${WORDS[field]} ${maskText(shownValue(field, value, local))}`;
}

/** A search, checked. */
export interface Query {
  readonly state: State | undefined;
  /** All that can have a match. */
  readonly states: readonly State[];
  /** The part that the store's indexes can serve. It has no state. */
  readonly filter: Filter;
  /** Set where the operations are those that are linked to another. */
  readonly linked: { readonly id: string; readonly side: 'dependencies' | 'dependants' } | undefined;
  /** Whether it needs the payloads, or all the errors. */
  readonly needsWholeRows: boolean;
  /** Whether the store's counts are enough to count it. */
  readonly isCounted: boolean;
  accepts(row: Row): boolean;
}

/** Throws a `FieldError`. */
export function parseSearch(search: Search, local: LocalTime, now: number): Query {
  const state = STATES.find((own) => own === search.state?.toLowerCase());
  if (search.state && !state) throw new FieldError('state', `The state must be one of ${STATES.join(', ')}.`);
  const filter: Filter = search.retrying ? { retrying: true } : {};
  if (search.diverged) filter.diverged = true;
  if (search.undos) filter.owing = true;
  if (search.blocking) filter.blocking = true;
  if (search.ready) filter.ready = true;
  for (const field of ['name', 'queue', 'tag', 'key', 'group', 'parent'] as const) {
    if (search[field] === undefined) continue;
    inField(field, () => checkFilter({ [field]: search[field] }));
    filter[field] = search[field];
  }
  const from = search.from === undefined ? 0 : local.parse('from', search.from, now);
  const to = search.to === undefined ? Infinity : local.parse('to', search.to, now, 'end');
  if (from > to) throw new FieldError('to', 'This is before the start of the range.');

  const tests: ((row: Row) => boolean)[] = [];
  const { cause, limit, where, ranOver, waitedOver, dependenciesOf, dependantsOf } = search;
  const states = statesIn(search);
  if (states.length < STATES.length) tests.push((row) => states.includes(row.state));
  // The statistics count attempts, and an operation that is retrying has had some, though it is listed by its next.
  const isByAttempt = !!(search.threw ?? ranOver ?? waitedOver);
  const attemptsOf = (row: Row): Attempt[] =>
    storedAttempts(row).filter(({ endedAt }) => endedAt >= from && endedAt <= to);
  if (!isByAttempt) Object.assign(filter, search.from && { from: new Date(from) }, search.to && { to: new Date(to) });
  if (search.threw) tests.push((row) => attemptsOf(row).some(({ threw }) => threw));
  const error = search.error?.toLowerCase();
  if (limit) tests.push((row) => limitKeysOf(row).includes(limit));
  if (cause)
    tests.push(
      (row) => (!!lastErrorOf(row) || row.failures > 0 || owesUndos(row)) && idOfCause(describeCause(row)) === cause,
    );
  // The masked text is searched, or the results would give a secret away letter by letter.
  if (error) tests.push((row) => maskText(troubleOf(row)).toLowerCase().includes(error));
  if (search.schedule)
    tests.push(({ features }) => !!features && Reflect.get(features, 'schedule') === search.schedule);
  if (ranOver) tests.push((row) => attemptsOf(row).some(({ ran = -1 }) => ran >= Number(ranOver)));
  if (waitedOver) tests.push((row) => attemptsOf(row).some(({ waited = -1 }) => waited >= Number(waitedOver)));
  if (where) {
    const isMet = parsePayloadCondition(where);
    tests.push((row) => isMet(decode(row.payload)));
  }
  const linkedId = dependenciesOf ?? dependantsOf;
  return {
    state,
    states,
    filter,
    linked: linkedId === undefined ? undefined : { id: linkedId, side: dependenciesOf ? 'dependencies' : 'dependants' },
    needsWholeRows: where !== undefined || isByAttempt,
    isCounted: Object.keys(search).every((field) =>
      ['state', 'name', 'queue', 'pending', 'unfinished'].includes(field),
    ),
    accepts: (row) => tests.every((test) => test(row)),
  };
}

/** Times are in milliseconds, and undefined where the store lacks them. */
interface Attempt {
  readonly endedAt: number;
  readonly threw: boolean;
  readonly ran?: number;
  readonly waited?: number;
}

/** Those that threw, and the last one of an operation that has ended. */
function storedAttempts(row: Row): Attempt[] {
  const { errors, startedAt, finishedAt } = row;
  const thrown = errors.map(({ at, startedAt: began, waited }) => ({
    endedAt: at,
    threw: true,
    ran: began && at - began,
    waited,
  }));
  if (startedAt === null || finishedAt === null) return thrown;
  return [
    ...thrown,
    { endedAt: finishedAt, threw: false, ran: finishedAt - startedAt, waited: startedAt - dueSince(row) },
  ];
}

/** Its last error, and that of its undos: as stored, and as Failures words it. */
function troubleOf(row: Row): string {
  const error = lastErrorOf(row);
  if (!error && !row.features?.cleanup && !owesUndos(row)) return '';
  return [
    error && searchableText(error),
    row.features?.cleanup?.error,
    owesUndos(row) ? row.reason : '',
    describeCause(row),
  ].join('\n');
}
