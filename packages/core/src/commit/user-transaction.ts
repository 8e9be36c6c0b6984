import type { Eventual } from '../base/async/eventual.ts';
import { OperantError } from '../base/errors.ts';
import type { PinTransaction } from '../ports/pinned-transaction.ts';
import type { Transaction, Writer } from '../ports/store.ts';
import type { StoreAccess } from '../ports/store-access.ts';
import { BatchedAccess } from './access.ts';
import type { Fence } from './fence.ts';
import type { StoreGateway } from './gateway.ts';

/** What the option `tx` takes: a transaction of pg, Prisma, Drizzle, Kysely, Knex, TypeORM, Sequelize or postgres.js, or a better-sqlite3 connection. */
export type UserTransaction = object;

/** Gives `call` the options with their `tx` pinned. A method calls this before it awaits anything. */
export function withPinnedTransaction<Options extends { tx?: UserTransaction }, T>(
  pin: PinTransaction | undefined,
  options: Options,
  call: (options: Options) => Eventual<T>,
): Eventual<T> {
  if (options?.tx === undefined || !pin) return call(options);
  const tx = pin(options.tx);
  const pinnedCall = async (): Promise<T> => call({ ...options, tx });
  return pinnedCall().finally(() => tx.release());
}

/** Reads and commits within a user's own SQL transaction, which `withPinnedTransaction` has pinned. */
export function inUserTransaction(store: StoreGateway, tx: unknown, fence: Fence | undefined): StoreAccess {
  // Code that passes `tx` must run in the test kit too, which has no database to share with it.
  if (store.driver.isInMemory) return store;
  const writer = store.driver.within?.(tx);
  if (!writer) {
    const message =
      'tx needs the PostgreSQL store, or a SQLite file: this store cannot join a transaction. Schedule after the commit, with an id.';
    throw new OperantError('UNSUPPORTED', message);
  }
  const fenced: Writer = {
    read: (ids) => writer.read(ids),
    entries: (kind, keys) => writer.entries(kind, keys),
    commit: async (transactions) => {
      await fence?.check();
      return writer.commit(transactions);
    },
    commitsAtOnce: 1,
  };
  // Operant never learns whether the user commits, so the features hear of nothing.
  const withDerivedWrites = (transaction: Transaction): Transaction => store.hooks.withDerivedWrites(transaction);
  return new BatchedAccess(fenced, { withDerivedWrites, afterCommit: () => {} });
}
