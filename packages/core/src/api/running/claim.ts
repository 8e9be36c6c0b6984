import { defined } from '../../base/errors.ts';
import { checkKeys, checkNoOptions } from '../../base/input/checks.ts';
import { type Duration, parseDuration } from '../../base/time/duration.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import { briefRetries } from '../../commit/retries.ts';
import type { ClaimHolder } from '../../execution/claim.ts';
import { CLAIM, type ExternalClaimContext, requeue } from '../../execution/external-claims.ts';
import { recordEnding } from '../../execution/record.ts';
import { keptFor, keyStateOf } from '../../features/keys/index.ts';
import { type Ending, finishedWith } from '../../model/endings.ts';
import { revise } from '../../model/next-row.ts';
import { internPolicy } from '../../model/policy.ts';
import { type OperationRecord, toRecord } from '../../model/record.ts';
import type { Row } from '../../model/row.ts';
import { isSameRun } from '../../model/transitions.ts';
import { pruneRows } from '../../operator/prune.ts';
import type { Entry } from '../../ports/store.ts';
import { deleteEntry, putEntry } from '../../ports/writes.ts';

export interface ClaimOptions {
  /** Default: every queue. */
  queues?: readonly string[];
  /** At most this many. Default 1. */
  count?: number;
  /** How long each claim holds unless it is extended. Default: the app's `lease`. */
  lease?: Duration;
  /** How long to wait if nothing is queued. Default: not at all. */
  wait?: Duration;
}

/** Makes one call of the API, with the store connected. */
export type WithClaimContext = <T>(work: (context: ExternalClaimContext) => Promise<T>) => Promise<T>;

/** An operation in the hands of a consumer that is not a worker. Each method resolves to false once the claim is gone. */
export class Claim {
  readonly record: OperationRecord;
  readonly #withContext: WithClaimContext;
  readonly #claimed: Row;
  readonly #leaseMs: number;

  constructor(withContext: WithClaimContext, claimed: Row, leaseMs: number) {
    this.record = toRecord(claimed);
    this.#withContext = withContext;
    this.#claimed = claimed;
    this.#leaseMs = leaseMs;
  }

  /** Finishes the operation. With `keep: false` it is deleted as soon as no dependant or key needs it. */
  async ack(result?: unknown, options: { keep?: boolean } = {}): Promise<boolean> {
    checkKeys('ack()', options, ['keep']);
    return this.#end(finishedWith(result), options.keep ?? true);
  }

  /** Counts a failed try. The operation is retried after its backoff, or fails. */
  async nack(error: unknown = 'nack() was called.', ...rest: []): Promise<boolean> {
    checkNoOptions('nack()', rest);
    return this.#end({ kind: 'threw', error: describeThrown(error) }, true);
  }

  /** Puts it back at the front of its queue. Costs no try. */
  async release(...rest: []): Promise<boolean> {
    checkNoOptions('release()', rest);
    return this.#whileHeld(requeue);
  }

  /** Makes the claim hold for this long from now. Default: as long as at first. */
  async extend(lease: Duration = this.#leaseMs, ...rest: []): Promise<boolean> {
    checkNoOptions('extend()', rest);
    const length = parseDuration('lease', lease);
    return this.#whileHeld(({ store }, _, entry) =>
      store.commit([putEntry({ ...entry, at: store.clock.now() + length }, entry)]),
    );
  }

  #end(ending: Ending, keep: boolean): Promise<boolean> {
    return this.#whileHeld(async (context, row, entry) => {
      const holder: ClaimHolder = {
        row,
        leaseId: entry.key,
        hasOnFailure: context.registry.classFor(row.policy)?.hasOnFailure,
        retries: briefRetries(),
        completeEnding: (ended) => ({ row: keep ? ended : withoutHistory(ended), writes: [deleteEntry(entry, 'any')] }),
      };
      const ended = await recordEnding(context, holder, ending);
      if (!ended) return false;
      await context.limiter.check(row);
      // The ending is stored, so a fault here only leaves the deletion to the Operator.
      if (!keep && !keyStateOf(ended).uniqueFor) await pruneRows(context, [ended]).catch(() => {});
      return true;
    });
  }

  /** `write` may lose a race with this claim's own `extend`, so it is tried again for as long as the claim holds. */
  #whileHeld(write: (context: ExternalClaimContext, row: Row, entry: Entry) => Promise<boolean>): Promise<boolean> {
    const { id, lease } = this.#claimed;
    return this.#withContext(async (context) => {
      const { store } = context;
      for (;;) {
        const [row, entry] = await Promise.all([store.readOne(id), store.entry(CLAIM, defined(lease))]);
        if (!entry || entry.at <= store.clock.now() || !isSameRun(row, this.#claimed)) return false;
        if (await write(context, row, entry)) return true;
      }
    });
  }
}

/** The row as if its class had `keep: 0`. */
function withoutHistory(row: Row): Row {
  const policy = { ...row.policy, keep: { ...row.policy.keep, finished: 0 } };
  return revise(row, { policy: internPolicy(keptFor(policy, keyStateOf(row).uniqueFor ?? 0)) });
}
