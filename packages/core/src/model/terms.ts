/**
 * Beside its lanes, a store keeps one sorted set of texts, the terms. Each term ends with the reference of an operation,
 * so a range of terms is a list of operations in some order. Their fields are parted by tabs, and are part of the stored format.
 *
 *   w  lane      priority and time        it waits for a permit. These terms are the lane of its group.
 *   w  lane      order time               the same for an ordered group, where it keeps the term until it has ended
 *   s  lane      time                     it is scheduled, and will then wait in that lane
 *   x  time                               it has ended, and its own retention ends then
 *   t  tag       section and time         it has that tag; `k` is the same for a key, and `p` for a parent
 *   r            section and time         a try of it has failed, and so may be waiting for the next
 *   d            section and time         it has diverged from the code
 *   e            section and time         it has ended, and owes an undo
 *   f            section and time         it has failed, and blocks its ordered group
 *   n  class                              it was stored by a contract that may lack some of its class's rules
 *   u  schedule                           it is a tick of that schedule, and no other may start before it has ended
 *
 * One kind of term belongs to an entry, and ends with the name of a group's lane:
 *
 *   b  limit     time                     the group has been held back by that shared limit since then
 *
 * The store queues rows by itself, so no term may change when a row with no group goes from scheduled to queued.
 */

import { LIMITS } from '../base/limits.ts';
import { keyFor } from '../base/values/key-for.ts';
import { NO_FEATURE_STATE } from './feature-state.ts';
import { blocksGroup, holdsSchedule, holdsTurn, orderTimeOf, waitingTimeOf } from './groups.ts';
import { TIME_LENGTH } from './ids.ts';
import { ownRetentionOf } from './lanes.ts';
import type { Row, State } from './row.ts';
import {
  awaitsPermit,
  hasEnded,
  hasFailedATry,
  idIn,
  isKept,
  listedAt,
  owesUndos,
  referenceTo,
  STATE_LETTERS,
} from './row.ts';

/** The terms that lie strictly between two texts. */
export interface TermRange {
  readonly after: string;
  readonly before: string;
  readonly limit: number;
  readonly descending?: boolean;
}

/** What operations can be looked up by. */
export interface Lookup {
  readonly key?: string;
  readonly parent?: string;
  readonly tag?: string;
  readonly retrying?: true;
  readonly diverged?: true;
  readonly owing?: true;
  readonly blocking?: true;
}

const TIME_DIGITS = 15;
const LATEST = 10 ** TIME_DIGITS - 1;
/** Sorts just after the tab that ends a field. */
const PAST = '\n';

export function termsOf(row: Row): string[] {
  const { features, tags } = row;
  const reference = referenceTo(row);
  const terms: string[] = [];
  const key = features?.key;
  const parent = features?.parent;
  if (isLookedUp(row)) {
    const ending = endingOf(row);
    for (const tag of tags) terms.push(`t\t${tag}${ending}`);
    if (key !== undefined) terms.push(`k\t${keyFor(key)}${ending}`);
    if (parent !== undefined) terms.push(`p\t${parent}${ending}`);
    if (hasFailedATry(row)) terms.push(`r${ending}`);
    if (features?.diverged) terms.push(`d${ending}`);
  }
  if (features && (row.state === 'failed' || row.state === 'canceled')) terms.push(...termsOfTrouble(row));
  if (features?.provisional) terms.push(`n\t${row.policy.name}\t${reference}`);

  const lane = features?.lane;
  if (lane !== undefined) {
    if (holdsTurn(row)) terms.push(`w\t${lane}\t${orderTimeOf(row)}\t${reference}`);
    else if (awaitsPermit(row))
      terms.push(`w\t${lane}\t${rankOfPriority(row)}${sortable(waitingTimeOf(row))}\t${reference}`);
    if (isScheduledInGroup(row))
      terms.push(`s\t${lane}\t${sortable(row.reasonCode === 'resumed' ? 0 : row.shouldRunAt)}\t${reference}`);
    if (holdsSchedule(row)) terms.push(`u\t${features?.schedule}\t${reference}`);
  }
  const retention = ownRetentionOf(row);
  if (typeof retention === 'number') terms.push(`x\t${sortable(listedAt(row) + retention)}\t${reference}`);
  return terms;
}

/** Whether it has terms by which a list finds it. */
function isLookedUp(row: Row): boolean {
  const { key, parent, diverged } = row.features ?? NO_FEATURE_STATE;
  return row.tags.length > 0 || key !== undefined || parent !== undefined || hasFailedATry(row) || !!diverged;
}

/** Those of an operation that has ended and still needs a person. */
export function termsOfTrouble(row: Row): string[] {
  return [owesUndos(row) && 'e', blocksGroup(row) && 'f'].flatMap((kind) => (kind ? kind + endingOf(row) : []));
}

function endingOf(row: Row): string {
  return `\t${sectionOf(row.state)}${sortable(listedAt(row))}\t${referenceTo(row)}`;
}

/** False for most rows. */
export function mayHaveTerms(row: Row): boolean {
  return row.features !== null || row.tags.length > 0 || row.failures > 0 || ownRetentionOf(row) !== undefined;
}

/** True only if a write leaves the terms of its row as they are. It is quicker than working them out. */
export function keepsTerms(before: Row, after: Row): boolean {
  const [old, next] = [before.features, after.features];
  const keepsListing = sectionOf(before.state) === sectionOf(after.state) && listedAt(before) === listedAt(after);
  return (
    (keepsListing || !(isLookedUp(before) || hasEnded(before.state) || hasEnded(after.state))) &&
    hasFailedATry(before) === hasFailedATry(after) &&
    old?.turn === next?.turn &&
    (old?.lane === undefined || keepsPlaceInGroup(before, after)) &&
    before.tags === after.tags &&
    before.policy === after.policy &&
    old?.key === next?.key &&
    old?.parent === next?.parent &&
    old?.lane === next?.lane &&
    old?.hasBegun === next?.hasBegun &&
    !old?.diverged === !next?.diverged &&
    old?.provisional === next?.provisional &&
    owesUndos(before) === owesUndos(after) &&
    isKept(before) === isKept(after)
  );
}

export function idInTerm(term: string): string {
  return idIn(term.slice(term.lastIndexOf('\t') + 1));
}

/** The time and the reference with which a term ends. */
export function markOfTerm(term: string): { at: number; key: string } {
  const end = term.lastIndexOf('\t');
  return { at: Number(term.slice(end - TIME_DIGITS, end)), key: term.slice(end + 1) };
}

/** The first operations in a group's lane. */
export function frontOfLane(lane: string, limit: number): TermRange {
  return { after: `w\t${lane}\t`, before: `w\t${lane}${PAST}`, limit };
}

/** For a new row of an ordered group: the last term of its lane, if that would sort after the row's own. */
export function lastAfter(row: Row): TermRange {
  const lane = `w\t${row.features?.lane}`;
  return { after: `${lane}\t${orderTimeOf(row)}\t${row.position}`, before: lane + PAST, limit: 1, descending: true };
}

/** The scheduled operations of a group that are due by a time. Resumed ones come first. */
export function dueInGroup(lane: string, until: number, limit: number): TermRange {
  return { after: `s\t${lane}\t`, before: `s\t${lane}\t${sortable(until)}${PAST}`, limit };
}

/** The first scheduled operation of a group that is due after a time. */
export function nextInGroup(lane: string, until: number): TermRange {
  return { after: `s\t${lane}\t${sortable(until)}${PAST}`, before: `s\t${lane}${PAST}`, limit: 1 };
}

/** The tick of a schedule that has begun a workflow and not ended it. */
export function tickUnderWay(schedule: string): TermRange {
  return { after: `u\t${schedule}\t`, before: `u\t${schedule}${PAST}`, limit: 1 };
}

/** For a term of an ordered group: its order time, followed by its reference. */
export function orderKeyInTerm(term: string): string {
  return term.slice(term.lastIndexOf('\t') - TIME_LENGTH).replace('\t', '');
}

export function heldBackTerm(limit: string, since: number, lane: string): string {
  return `b\t${limit}\t${sortable(since)}\t${lane}`;
}

/** The groups that a shared limit has held back for longest. `markOfTerm` gives their lanes. */
export function heldBackBy(limit: string, count: number): TermRange {
  return { after: `b\t${limit}\t`, before: `b\t${limit}${PAST}`, limit: count };
}

/** The lane, or the class, with which a term begins. */
export function subjectInTerm(term: string): string {
  return term.slice(2, term.indexOf('\t', 2));
}

/** The operations whose own retention has ended by that time. */
export function expiredBy(time: number, limit: number): TermRange {
  return { after: 'x\t', before: `x\t${sortable(time)}${PAST}`, limit };
}

/** The provisional operations of a class, oldest first, from after the term `after`. */
export function provisionalOf(name: string, limit: number, after = `n\t${name}\t`): TermRange {
  return { after, before: `n\t${name}${PAST}`, limit };
}

/** The first provisional operation of the classes whose names sort after this one. */
export function provisionalAfterClass(name: string): TermRange {
  return { after: `n\t${name}${PAST}`, before: `n${PAST}`, limit: 1 };
}

export function isLookup({ key, parent, tag, retrying, diverged, owing, blocking }: Lookup): boolean {
  return (key ?? parent ?? tag ?? retrying ?? diverged ?? owing ?? blocking) !== undefined;
}

export function isLookupByTag(lookup: Lookup): boolean {
  return subjectOf(lookup).startsWith('t');
}

/**
 * The operations of a lookup that may be in a state, in the order in which that state is listed.
 * `mark` is where the page before ended.
 */
export function lookupRange(
  lookup: Lookup,
  state: State,
  {
    from = 0,
    to = LATEST,
    mark,
    limit,
  }: { from?: number; to?: number; mark?: { at: number; key: string }; limit: number },
): TermRange {
  const subject = subjectOf(lookup);
  const at = (time: number): string => `${subject}\t${sectionOf(state)}${sortable(time)}`;
  const [first, last, resumed] = [at(from), at(to) + PAST, mark && `${at(mark.at)}\t${mark.key}`];
  return hasEnded(state)
    ? { after: first, before: resumed ?? last, limit, descending: true }
    : { after: resumed ?? first, before: last, limit };
}

/** The operations of a lookup in all states. */
export function wholeLookup(lookup: Lookup, limit: number): TermRange {
  return { after: `${subjectOf(lookup)}\t`, before: subjectOf(lookup) + PAST, limit };
}

/** The condition that is likely to match the fewest. */
function subjectOf({ key, parent, tag, diverged, owing, blocking }: Lookup): string {
  if (diverged) return 'd';
  if (owing) return 'e';
  if (blocking) return 'f';
  if (key !== undefined) return `k\t${keyFor(key)}`;
  if (parent !== undefined) return `p\t${parent}`;
  return tag === undefined ? 'r' : `t\t${tag}`;
}

/** Scheduled, queued and running share a section, so the two most frequent writes change no term. */
function sectionOf(state: State): string {
  return state === 'queued' || state === 'running' ? STATE_LETTERS.scheduled : STATE_LETTERS[state];
}

function rankOfPriority({ policy }: Row): string {
  return `${LIMITS.priority - policy.priority}`.padStart(4, '0');
}

/** For a row with a group. One that was set aside is found in the lane of its unknown class. */
export function isScheduledInGroup({ state, reasonCode }: Row): boolean {
  return state === 'scheduled' && reasonCode !== 'no operator';
}

function keepsPlaceInGroup(before: Row, after: Row): boolean {
  if (isScheduledInGroup(before) || isScheduledInGroup(after))
    return (
      before.state === after.state && before.reasonCode === after.reasonCode && before.shouldRunAt === after.shouldRunAt
    );
  // In an ordered group, the place of an operation does not depend on whether it waits.
  if (before.policy.limit?.order) return true;
  return (
    awaitsPermit(before) === awaitsPermit(after) &&
    (!awaitsPermit(before) || waitingTimeOf(before) === waitingTimeOf(after))
  );
}

/** Rows that are written together mostly have the same time, and printing one is slow. */
let lastTime = { time: Number.NaN, text: '' };

function sortable(time: number): string {
  if (time !== lastTime.time)
    lastTime = { time, text: `${Math.min(Math.max(time, 0), LATEST)}`.padStart(TIME_DIGITS, '0') };
  return lastTime.text;
}
