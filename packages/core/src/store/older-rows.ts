/** What formats 1 and 2 stored in another way, as rows and entries of format 3. It serves the upgrades, and the import of older files. */

import { LIMITS } from '../base/limits.ts';
import { GAVE_UP } from '../model/cleanup.ts';
import type { FeatureState } from '../model/feature-state.ts';
import { TIME_LENGTH, UNSENT } from '../model/ids.ts';
import { revise } from '../model/next-row.ts';
import { REASONS } from '../model/record.ts';
import type { ReasonCode, Row } from '../model/row.ts';
import { owesUndos, referenceTo } from '../model/row.ts';
import { awaitPermit } from '../model/transitions.ts';
import { WAKE_UP } from '../model/wake-ups.ts';
import type { NewEntry } from '../ports/store.ts';

/** Those formats had no reason codes, and told these states by the words of the reason. */
const CODES_BY_REASON = new Map(Object.entries(REASONS).map(([code, words]) => [words, code as ReasonCode]));

/** What stood in the place of the reason code, for an operation that was on a waitlist and had no permit. */
const WAITLISTED = 'line';

interface OlderFeatures extends FeatureState {
  /** The name of its waitlist, which is that of its lane. */
  readonly line?: string;
}

/**
 * Gives the same row if nothing about it has changed. An older row has its permit as its `reasonCode`. A queued one goes back
 * to its lane, since its job is not one that holds a permit.
 */
export function upgradeRow(row: Row): Row {
  const { line, ...others }: OlderFeatures = row.features ?? {};
  const reasonCode =
    row.state === 'scheduled' || row.state === 'queued' ? CODES_BY_REASON.get(row.reason ?? '') : undefined;
  const ownReason = owesUndos(row) && !others.ownReason && row.reason?.split(GAVE_UP)[0]?.trim();
  if (line === undefined && !reasonCode && !ownReason) return row;

  const features = row.features && { ...others, lane: line ?? others.lane, ownReason: ownReason || others.ownReason };
  const next = revise(row, {
    token: UNSENT,
    features,
    reasonCode: reasonCode ?? null,
    reason: reasonCode ? null : row.reason,
  });
  if (line === undefined || row.reasonCode === null) return next;
  if (row.state === 'waiting') return awaitPermit(next, 'hooked');
  if (row.state !== 'queued') return next;
  return awaitPermit(next, (row.reasonCode as string) === WAITLISTED ? 'permit' : 'hooked');
}

/** The lane and the terms that format 2 kept for a row that `upgradeRow` changes, where format 3 would not look for them. */
export function olderIndexesOf(row: Row): { lane: string | undefined; terms: string[] } {
  const { line }: OlderFeatures = row.features ?? {};
  const { state, policy, position, features, shouldRunAt } = row;
  const code = CODES_BY_REASON.get(row.reason ?? '');
  const ofWaitlist = line === undefined ? undefined : `waitlist:${policy.priority}:${policy.queue}`;
  const lane =
    code === 'resumed' ? 'resumed' : code === 'no operator' ? `unknown:${policy.version}:${policy.name}` : ofWaitlist;
  const [time, priority] = [
    `${shouldRunAt}`.padStart(15, '0'),
    `${LIMITS.priority - policy.priority}`.padStart(4, '0'),
  ];
  const orderKey = (features?.turn ?? position.slice(0, TIME_LENGTH)) + position;
  const terms = [`w\t${line}\t${priority}${time}`, `s\t${line}\t${time}`, `o\t${line}\t${orderKey}`];
  return {
    lane: state === 'scheduled' ? lane : undefined,
    terms: line === undefined ? [] : terms.map((term) => `${term}\t${referenceTo(row)}`),
  };
}

/** A waitlist's entry, and a follow-up task. */
export const OLDER_KINDS = ['limit', 'chore'] as const;

interface OlderGroup {
  readonly places: [permit: string, ids: string, started: 0 | 1, schedule?: string][];
}

/** Gives the same entry if its kind has not changed. */
export function upgradeEntry(entry: NewEntry): NewEntry {
  if (entry.kind === 'limit') {
    const { places, ...state } = entry.data as OlderGroup;
    // The entry falls due at once, and an Operator then frees the permits under which nothing is running.
    const permits = places.map(([, ids, started, schedule]) => ({
      job: '',
      since: 0,
      queued: '',
      running: ids,
      unstarted: 1 - started,
      schedule,
    }));
    return { ...entry, kind: 'group', at: 0, data: { ...state, permits, checkAt: 0, until: 0, fillsUntil: undefined } };
  }
  if (entry.kind !== 'chore') return entry;
  const { task, line, name, group } = entry.data as { task: string; line: string; name: string; group: string | null };
  if (task === 'review') return { ...entry, kind: WAKE_UP, data: { released: [line] } };
  return task === 'limit changed'
    ? { ...entry, kind: WAKE_UP, data: { changed: { name, group } } }
    : { ...entry, kind: 'follow-up' };
}
