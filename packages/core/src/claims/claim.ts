import { checkKeys } from '../input/checks.ts';
import { keptFor } from '../keys/options.ts';
import { pruneRows } from '../operator/prune.ts';
import { recordEnding } from '../running/record-ending.ts';
import type { Runtime } from '../runtime.ts';
import { shared } from '../state/policy.ts';
import { type OperationRecord, toRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import { type Ending, end, isSameRun } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry, Group } from '../store/contract.ts';
import { briefPersistence } from '../store/persistence.ts';
import { deleteEntry, putEntry, updateRow } from '../store/writes.ts';
import { type Duration, parseDuration } from '../time/duration.ts';
import { finishedWith } from '../values/result.ts';
import { describeThrown } from '../values/thrown.ts';
import { CLAIM, requeue } from './entries.ts';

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

/** An operation in the hands of a consumer that is not a worker. Each method resolves to false once the claim is gone. */
export class Claim {
  readonly record: OperationRecord;
  readonly #runtime: Runtime;
  readonly #claimed: Row;
  readonly #lease: number;

  constructor(runtime: Runtime, claimed: Row, lease: number) {
    this.record = toRecord(claimed);
    this.#runtime = runtime;
    this.#claimed = claimed;
    this.#lease = lease;
  }

  /** Finishes the operation. With `keep: false` it is deleted as soon as no dependant or key needs it. */
  async ack(result?: unknown, options: { keep?: boolean } = {}): Promise<boolean> {
    checkKeys('ack()', options, ['keep']);
    return this.#end(finishedWith(result), options.keep ?? true);
  }

  /** Counts a failed try. The operation is retried after its backoff, or fails. */
  nack(error: unknown = 'nack() was called.'): Promise<boolean> {
    return this.#end({ kind: 'threw', error: describeThrown(error) }, true);
  }

  /** Puts it back at the front of its queue. Costs no try. */
  release(): Promise<boolean> {
    return this.#whileHeld((client, row, entry) => requeue(this.#runtime, client, row, entry));
  }

  /** Makes the claim hold for this long from now. Default: as long as at first. */
  async extend(lease: Duration = this.#lease): Promise<boolean> {
    const length = parseDuration('lease', lease);
    return this.#whileHeld((client, _, entry) =>
      client.commit([putEntry({ ...entry, at: client.clock.now() + length }, entry)]),
    );
  }

  #end(ending: Ending, keep: boolean): Promise<boolean> {
    return this.#whileHeld(async (client, claimed, entry) => {
      const decide = (row: Row): Group => {
        const next = end(row, ending, client.clock.now());
        return [updateRow(row, keep ? next : withoutHistory(next)), deleteEntry(entry, 'any')];
      };
      const ended = await recordEnding(client, claimed, decide, briefPersistence(), (row) =>
        this.#runtime.events.ended(row, ending),
      );
      if (!ended) return false;
      // The ending is stored, so a fault here only leaves the deletion to the Operator.
      if (!keep && !ended.ties?.uniqueFor) await pruneRows(client, [ended]).catch(() => {});
      return true;
    });
  }

  /** A lost race may have been with this claim's own `extend`, so it looks again. */
  #whileHeld(write: (client: StoreClient, row: Row, entry: Entry) => Promise<boolean>): Promise<boolean> {
    return this.#runtime.call(async () => {
      const client = await this.#runtime.client();
      for (;;) {
        const { id, lease } = this.#claimed;
        const [row, [entry]] = await Promise.all([client.readOne(id), client.store.entries(CLAIM, [lease as string])]);
        if (!entry || entry.at <= client.clock.now() || !isSameRun(row, this.#claimed)) return false;
        if (await write(client, row, entry)) return true;
      }
    });
  }
}

/** As if its class had `keep: 0`. */
function withoutHistory(row: Row): Row {
  const policy = { ...row.policy, keep: { ...row.policy.keep, finished: 0 } };
  return { ...row, policy: shared(keptFor(policy, row.ties?.uniqueFor ?? 0)) };
}
