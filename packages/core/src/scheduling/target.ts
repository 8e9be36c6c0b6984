import { OperantError } from '../errors.ts';
import type { Row } from '../state/row.ts';
import { Access } from '../store/access.ts';
import type { Group, Outcome, Store, Write, Writer } from '../store/contract.ts';
import type { Fence } from '../store/fence.ts';
import { Turns } from '../time/waiting.ts';

/** Where new operations go. */
export interface Target {
  readonly access: Access;
  /** Resolves to whether all of the writes applied. */
  commit(group: Group): Promise<boolean>;
  /** Rejects if there is no room for the rows. */
  admit?(rows: readonly Row[]): Promise<void>;
}

export function inTransaction(store: Store, transaction: unknown, fence: Fence | undefined): Access {
  const writer = store.within?.(transaction);
  if (!writer) {
    const message =
      'tx needs the PostgreSQL store: this store cannot join a transaction. Schedule after the commit, with an id.';
    throw new OperantError('UNSUPPORTED', message);
  }
  const turns = new Turns();
  return new Access({
    read: (ids) => turns.take('', () => writer.read(ids)),
    entries: (kind, keys) => turns.take('', () => writer.entries(kind, keys)),
    commit: (groups) =>
      turns.take('', async () => {
        await fence?.check();
        return commitOrUndo(writer, groups);
      }),
  });
}

/**
 * A savepoint would also roll back whatever the user has sent meanwhile. So the writes of a group that lost are
 * undone by hand, which cannot fail: the transaction has them locked. Writes with no condition follow once a group has won.
 */
async function commitOrUndo(writer: Writer, groups: readonly Group[]): Promise<Outcome[]> {
  const writes = groups.flat().filter(({ before }) => before !== 'any');
  const applied = await writer.commit(writes.map((write) => [write]));
  const lost = new Set(writes.filter((_, index) => !applied[index]));
  const hasWon = (group: Group): boolean => !group.some((write) => lost.has(write));
  const reverse = (write: Write): Write => ({ ...write, before: write.after, after: write.before }) as Write;
  const rest = groups.flatMap((group) =>
    hasWon(group)
      ? group.filter(({ before }) => before === 'any')
      : group.filter((write) => write.before !== 'any' && !lost.has(write)).map(reverse),
  );
  if (rest.length > 0) await writer.commit(rest.map((write) => [write]));
  return groups.map(hasWon);
}
