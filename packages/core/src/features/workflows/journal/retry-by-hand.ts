/**
 * What a retry by hand takes out of a journal. A _failure_ here is a stored error, a child that did not finish, or a wait
 * that ran out of time. It is tried again unless `run()` went on from it to work that still has effects, since both ways
 * would then be taken.
 */

import type { JournalEntry } from './entry.ts';
import type { JournalEvent } from './events.ts';
import { isKind, orderOf } from './events.ts';

export function reviewAfterRetry(entries: readonly JournalEntry[]): void {
  const work = new Set(entries.filter(({ hasEffects }) => hasEffects));
  const actedUpTo = Math.max(...[...work].map(({ follows }) => follows));
  const isActedOn = (failure: JournalEvent): boolean => orderOf(failure) <= actedUpTo;

  if (entries.every(({ owedAt }) => owedAt === undefined)) for (const entry of entries) entry.undoneAnswer = undefined;

  /** From here on, `run()` may take another way than before. */
  let changesAt = Infinity;
  for (const entry of entries) {
    const failures = [...entry.errors, ...failedAnswerOf(entry)].filter((failure) => !isActedOn(failure));
    entry.errors = entry.errors.filter((error) => !failures.includes(error));
    if (entry.answer?.some((part) => failures.includes(part))) {
      entry.takeOutAnswer();
      if (entry.type !== 'call') entry.opening = undefined;
    }
    if (entry.type === 'call' && !entry.answer) entry.isRetryDue = true;

    // The other side remembers a refusal under the old key. Work that may have taken effect must keep its key.
    if (entry.hasThrown && entry.unknownSince === undefined && !entry.answer) entry.renewals++;
    [entry.hasThrown, entry.failures] = [false, []];

    const takenOut = entry.answer ? failures : [...failures, ...(entry.formerAnswer ?? [])];
    for (const event of takenOut) changesAt = Math.min(changesAt, orderOf(event));
  }
  for (const entry of entries) if (entry.index > changesAt && !work.has(entry)) entry.isWaived = true;
}

/** The last event of the entry's answer, if that is a failure. */
function failedAnswerOf({ answer = [], failedChildren }: JournalEntry): JournalEvent[] {
  const isFailure = (event: JournalEvent): boolean =>
    isKind(event, 'timed out') ||
    (isKind(event, 'woke') && !!event.details.wonRace) ||
    (isKind(event, 'outcomes') && failedChildren !== 0);
  return answer.slice(-1).filter(isFailure);
}
