import { Mutex } from 'es-toolkit';
import { OperantError } from '../base/errors.ts';
import type { Outcome, Transaction, Write, Writer } from '../ports/store.ts';
import type { StoreAccess } from '../ports/store-access.ts';
import { BatchedAccess } from './access.ts';
import type { Fence } from './fence.ts';
import type { StoreGateway } from './gateway.ts';

/** Reads and commits within a user's own SQL transaction, as the option `tx` asks for. */
export function inUserTransaction(store: StoreGateway, tx: unknown, fence: Fence | undefined): StoreAccess {
  const writer = store.driver.within?.(tx);
  if (!writer) {
    const message =
      'tx needs the PostgreSQL store: this store cannot join a transaction. Schedule after the commit, with an id.';
    throw new OperantError('UNSUPPORTED', message);
  }
  // A read must not see the writes of a commit that is about to be undone.
  const mutex = new Mutex();
  const exclusively = <T>(call: () => Promise<T>): Promise<T> =>
    mutex
      .acquire()
      .then(call)
      .finally(() => mutex.release());
  const serialWriter: Writer = {
    read: (ids) => exclusively(() => writer.read(ids)),
    entries: (kind, keys) => exclusively(() => writer.entries(kind, keys)),
    commit: (transactions) =>
      exclusively(async () => {
        await fence?.check();
        return commitOrUndo(writer, transactions);
      }),
  };
  // Operant never learns whether the user commits, so the features hear of nothing.
  const withDerivedWrites = (transaction: Transaction): Transaction => store.hooks.withDerivedWrites(transaction);
  return new BatchedAccess(serialWriter, { withDerivedWrites, afterCommit: () => {} });
}

/**
 * A savepoint would also roll back whatever the user has sent meanwhile. So when one conditional write loses, those
 * beside it are undone by further writes. That cannot fail, because the user's transaction has their records locked.
 * Writes with no condition are made only once the others have won.
 */
async function commitOrUndo(writer: Writer, transactions: readonly Transaction[]): Promise<Outcome[]> {
  const writes = transactions.flat().filter(({ before }) => before !== 'any');
  const applied = await writer.commit(writes.map((write) => [write]));
  const lost = new Set(writes.filter((_, index) => !applied[index]));
  const hasWon = (transaction: Transaction): boolean => !transaction.some((write) => lost.has(write));
  const reverse = (write: Write): Write => ({ ...write, before: write.after, after: write.before }) as Write;
  const rest = transactions.flatMap((transaction) =>
    hasWon(transaction)
      ? transaction.filter(({ before }) => before === 'any')
      : transaction.filter((write) => write.before !== 'any' && !lost.has(write)).map(reverse),
  );
  if (rest.length > 0) await writer.commit(rest.map((write) => [write]));
  return transactions.map(hasWon);
}
