/** Pins a user's transaction. It imports no driver, so an app has it at hand before it has connected. */

import { OperantError, type PinnedTransaction } from '@operant/core';
import { isForOneTransaction, type RunSql, runnerFor } from './adapters.ts';

const TRANSACTION_ID = 'pg_current_xact_id()::text';
/** A setting that lasts for one transaction counts the calls in it. A rollback to a savepoint sets it back, which the id does not show. */
const CALLS = "coalesce(nullif(current_setting('operant.calls', true), ''), '0')::bigint";
const PIN = `SELECT ${TRANSACTION_ID} AS id, set_config('operant.calls', (${CALLS} + 1)::text, true) AS calls`;

/** Some libraries' objects go on working after their transaction has ended, in whichever one their connection is in by then. */
const firstIds = new WeakMap<object, string>();

export interface PinnedPostgres extends PinnedTransaction {
  readonly run: RunSql;
  /** An SQL expression that is true only within the pinned transaction. */
  readonly condition: Promise<string>;
}

/** The query takes its place on the connection at once, and so comes before any COMMIT or ROLLBACK that follows the call. */
export function pinPostgres(tx: unknown): PinnedPostgres {
  const run = runnerFor(tx);
  const condition = run(PIN, []).then(([row]) => {
    const id = String(row?.id);
    if (isForOneTransaction(tx) && !firstIds.has(tx)) firstIds.set(tx, id);
    if ((firstIds.get(tx as object) ?? id) !== id) throw transactionHasEnded();
    return `${TRANSACTION_ID} = '${BigInt(id)}' AND ${CALLS} >= ${BigInt(String(row?.calls))}`;
  });
  const answered = Promise.allSettled([condition]);
  return { run, condition, release: async () => void (await answered) };
}

export function transactionHasEnded(): OperantError {
  const message =
    'tx is no open transaction, so the operation would outlive a rollback. Await this call before the transaction ends.';
  return new OperantError('INVALID_ARGUMENT', message);
}
