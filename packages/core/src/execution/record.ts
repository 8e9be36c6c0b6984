import { defined } from '../base/errors.ts';
import { pauseOrThrow, withRetries } from '../commit/retries.ts';
import type { Decide } from '../commit/row-update.ts';
import { end, refuse } from '../model/end.ts';
import type { Ending } from '../model/endings.ts';
import { withoutUsersText } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import { hasEndedAs, isQueuedIn, isSameRun } from '../model/transitions.ts';
import type { ClaimHolder } from './claim.ts';
import type { CommitContext } from './context.ts';

/**
 * The pipeline's last step. Writes the ending only while the store shows the holder's claim, so a stale attempt never wins.
 * Resolves to the row that the ending made, or to undefined if the claim was lost.
 */
export function recordEnding(context: CommitContext, holder: ClaimHolder, ending: Ending): Promise<Row | undefined> {
  const pausing = pauseGroupFor(context, holder.row, ending);
  if (!pausing) return writeEnding(context, holder, ending);
  return pausing.then(
    () => writeEnding(context, holder, ending),
    (error: unknown) => pauseOrThrow(error, holder.retries).then(() => recordEnding(context, holder, ending)),
  );
}

function pauseGroupFor({ limiter }: CommitContext, row: Row, ending: Ending): Promise<void> | undefined {
  return ending.kind === 'postponed' && ending.group ? limiter.pauseGroup(row, ending.until) : undefined;
}

/** A row is read without its errors to be run. After a cleanup, the listeners need the error that an earlier attempt has stored. */
function writeEnding(context: CommitContext, holder: ClaimHolder, ending: Ending): Promise<Row | undefined> {
  const { row, retries } = holder;
  const lacksLastError =
    row.features?.cleanup && ending.kind === 'finished' && row.errors.length === 0 && row.errorCount > 0;
  if (!lacksLastError) return writeEndingOn(row, context, holder, ending);
  return withRetries(retries, () => context.store.readOne(row.id)).then(
    (whole) => whole && writeEndingOn(whole, context, holder, ending),
  );
}

function writeEndingOn(
  latest: Row,
  { store, events, features }: CommitContext,
  holder: ClaimHolder,
  ending: Ending,
): Promise<Row | undefined> {
  const claimed = holder.row;
  let appliedEarlier: Row | undefined;
  const decide: Decide = (row, tried, refusal) => {
    if (isSameRun(row, claimed)) {
      const ended = end(
        row,
        refusal ? withoutUsersText(ending, refusal) : ending,
        store.clock.now(),
        holder.hasOnFailure,
      );
      return (refusal ? undefined : holder.completeEnding?.(ended)) ?? ended;
    }
    // The ending applied, but its reply was lost and another process has changed the row since.
    if (tried && hasEndedAs(row, tried)) appliedEarlier = tried;
    return undefined;
  };
  return store.update(latest, decide, holder.retries, (written) => {
    const ended = written ?? appliedEarlier;
    if (!ended) return undefined;
    holder.onRecorded?.(ended);
    features.afterAttempt(claimed, ending, holder.runMs ?? store.clock.now() - defined(claimed.startedAt));
    events.ended(ended, ending);
    return ended;
  });
}

/** Writes the ending that a `queue()` hook gave to a queued operation. `passTime` is when the Operator found it due. */
export async function recordHookRefusal(
  context: CommitContext,
  queued: Row,
  ending: Ending,
  passTime: number,
): Promise<Row | undefined> {
  const { store, events, registry } = context;
  await pauseGroupFor(context, queued, ending);
  const refused = await store.update(queued, (row) =>
    isQueuedIn(row, defined(queued.job))
      ? refuse(row, ending, store.clock.now(), passTime, registry.mayHaveOnFailure(row.policy))
      : undefined,
  );
  if (refused) events.ended(refused, ending);
  return refused;
}
