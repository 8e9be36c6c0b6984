/**
 * What a retry by hand takes out of a journal. A _failure_ here is a stored error, a child that did not finish, or a wait
 * that ran out of time. It is tried again unless `run()` went on from it to work that still has effects, since both ways
 * would then be taken.
 */

import type { JournalEntry } from './entry.ts';
import type { JournalEvent } from './events.ts';
import { isKind, orderOf } from './events.ts';

/** A rewind has taken out all that it means to, so the failures before it stand. */
export function reviewAfterRetry(entries: readonly JournalEntry[], isAfterRewind: boolean): void {
  const work = new Set(entries.filter(({ hasEffects }) => hasEffects));
  const actedUpTo = Math.max(...[...work].map(({ follows }) => follows));
  const isActedOn = (failure: JournalEvent): boolean => isAfterRewind || orderOf(failure) <= actedUpTo;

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

    if (failures.length > 0 || (!entry.answer && entry.formerAnswer)) changesAt = Math.min(changesAt, entry.index);
  }
  for (const entry of entries.filter(({ index }) => index >= changesAt)) {
    if (entry.index > changesAt && !work.has(entry)) entry.isWaived = true;
    entry.unplace();
  }
}

/** The last event of the entry's answer, if that is a failure. */
function failedAnswerOf({ answer = [], failedChildren }: JournalEntry): JournalEvent[] {
  const isFailure = (event: JournalEvent): boolean =>
    isKind(event, 'timed out') ||
    (isKind(event, 'woke') && !!event.details.wonRace) ||
    (isKind(event, 'outcomes') && failedChildren !== 0);
  return answer.slice(-1).filter(isFailure);
}
