import { defined } from '../base/errors.ts';
import type { Retries } from '../commit/retries.ts';
import type { Decide, RowWithWrites } from '../commit/row-update.ts';
import { refuse } from '../model/end.ts';
import type { Ending } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import { claim, isQueuedIn, isSameRun, touch } from '../model/transitions.ts';
import type { Write } from '../ports/store.ts';
import type { CommitContext } from './context.ts';

/** Whoever takes one operation through the pipeline: a `Run`, or a consumer behind `app.claim`. */
export interface ClaimHolder {
  /** The operation as it was last seen: queued before the claim, and running after it. */
  readonly row: Row;
  readonly leaseId: string;
  readonly hasOnFailure?: boolean;
  readonly retries: Retries;
  /** How long `run()` took, once it has ended. Default: the time since the claim. */
  readonly runMs?: number;
  /** Gives writes to commit together with the claim. */
  writesWithClaim?(now: number): Write[];
  /** Asked if the store shows a claim under this lease although the write seemed to lose. Default: the claim is this holder's. */
  ownsClaim?(row: Row): boolean;
  /** Adds to the write of the ending. */
  completeEnding?(ended: Row): Row | RowWithWrites;
  /** Called once the ending is stored, before any listener hears of it. */
  onRecorded?(ended: Row): void;
}

/**
 * The pipeline's first step. Resolves to the running row, or to undefined if the operation has left its job or a feature
 * refuses the start. The features are asked here as well as by the Operator, because an operation can be queued for long.
 * Rejects at once if the row is locked. The items of a batch are given one `startedAt`.
 */
export function claimOperation(
  { store, features, events, registry }: CommitContext,
  holder: ClaimHolder,
  startedAt?: number,
): Promise<Row | undefined> {
  const job = defined(holder.row.job);
  let refusal: Ending | undefined;
  const decide: Decide = (row, tried) => {
    // The claim applied, but its reply was lost. The row is written again, so that the token confirms that the claim still stands.
    if (tried && isSameRun(row, tried)) return holder.ownsClaim?.(row) === false ? undefined : touch(row);
    if (!isQueuedIn(row, job)) return undefined;
    const now = store.clock.now();
    refusal = features.refuseStart(row, now);
    if (refusal) return refuse(row, refusal, now, now, registry.mayHaveOnFailure(row.policy));
    const claimed = defined(claim(row, job, holder.leaseId, startedAt ?? now));
    return holder.writesWithClaim ? { row: claimed, writes: holder.writesWithClaim(now) } : claimed;
  };
  return store.noWait.update(holder.row, decide, holder.retries, (written) => {
    if (!written || !refusal) return written;
    events.ended(written, refusal);
    return undefined;
  });
}
