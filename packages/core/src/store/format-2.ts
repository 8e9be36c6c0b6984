/**
 * The upgrade from format 2. Most of its rows stay as they are, but format 3 derives more from them: two kinds of term, and copies
 * as JSON. Those of groups, and those whose reason stood for a state, are rewritten. A storage stores `REINDEXING` as it changes
 * the number of its format, and every process that opens the store then helps until that entry is gone.
 */
import { isNotNil } from 'es-toolkit';
import { OperantError } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { TOKEN_LENGTH } from '../model/ids.ts';
import { unqueue } from '../model/moves.ts';
import { revise } from '../model/next-row.ts';
import { listedAt, type Row, referenceTo } from '../model/row.ts';
import { termsOfTrouble } from '../model/terms.ts';
import type { JobData } from '../ports/job-entry.ts';
import { JOB } from '../ports/job-entry.ts';
import { mapRows } from '../ports/read-budget.ts';
import type { Storage, StorageWriter } from '../ports/storage.ts';
import type { Mark, RowWrite, Transaction } from '../ports/store.ts';
import { type Entry, UNORDERED } from '../ports/store.ts';
import { deleteEntry, putEntry, setTimer, updateRow } from '../ports/writes.ts';
import { ChangeSet } from './changes.ts';
import { changeJsonCopies } from './json-copies.ts';
import { OLDER_KINDS, olderIndexesOf, upgradeEntry, upgradeRow } from './older-rows.ts';
import { RowWriter } from './row-writer.ts';

/** The kind of the entry that every commit of an upgrade writes. */
export const UPGRADE = 'upgrade';

/** The page of ids that is next, and how many of its rows are done. */
interface Progress {
  readonly page?: string;
  readonly done?: number;
}

export const REINDEXING: Entry<Progress> = {
  kind: UPGRADE,
  key: 'format 3',
  token: '0'.repeat(TOKEN_LENGTH),
  at: UNORDERED,
  data: {},
};

/** Each part is written together with the entry, so of several processes only one writes it. */
export async function reindexRows(storage: Storage, logger: Logger): Promise<void> {
  const writer = new RowWriter(storage);
  for (let hasBegun = false; ; hasBegun = true) {
    const [entry] = (await storage.entries(UPGRADE, [REINDEXING.key])) as (Entry<Progress> | undefined)[];
    if (!entry) return hasBegun ? logger.info({}, 'The store has been upgraded from format 2.') : undefined;
    if (!hasBegun) await upgradeEntries(storage);
    const { page, done = 0 } = entry.data;
    const { ids: all, next } = await storage.ids(page);
    const ids = all.slice(done);
    const rows = await writer.read(ids, 'bare');
    const data: Progress = rows.length < ids.length ? { page, done: done + rows.length } : { page: next };
    const isLast = rows.length === ids.length && next === undefined;
    const found = rows.filter(isNotNil);
    const rewrites = found.flatMap(rewriteOf);
    const changes = new ChangeSet([
      [isLast ? deleteEntry(entry, entry) : putEntry({ ...entry, data }, entry)],
      rewrites.map(({ write }) => write),
    ]);
    for (const { row } of rewrites) removeOlderIndexes(changes, row);
    for (const row of found) {
      changes.termsAdded.push(...termsOfTrouble(row));
      if (storage.keepsJsonCopies) changeJsonCopies(changes, row.id, undefined, row);
    }
    const applied = await storage.apply(changes);
    if (applied instanceof OperantError) throw applied;
  }
}

/** The write is from a row with no reason code, so that the counts are right and every index of format 3 is entered anew. */
function rewriteOf(row: Row): { row: Row; write: RowWrite }[] {
  const after = upgradeRow(row);
  return after === row ? [] : [{ row, write: updateRow(revise(row, { reasonCode: null }), after) }];
}

function removeOlderIndexes(changes: ChangeSet, row: Row): void {
  const { lane, terms } = olderIndexesOf(row);
  const { queue, name } = row.policy;
  changes.termsRemoved.push(...terms);
  if (lane !== undefined)
    changes.lanesLeft.push({
      state: row.state,
      lane,
      queue,
      name,
      references: [referenceTo(row)],
      times: [listedAt(row)],
    });
}

const ENTRIES_AT_ONCE = 250;

/** For format 1 too. Each write is conditional, and the scan goes on until it finds no older entry, so any process may do this at any time. */
export async function upgradeEntries(storage: Pick<Storage, 'scan'> & StorageWriter): Promise<void> {
  const writer = new RowWriter(storage);
  for (const kind of OLDER_KINDS) {
    for (;;) {
      const { entries } = await storage.scan(kind, { limit: ENTRIES_AT_ONCE });
      if (entries.length === 0) break;
      await commitAll(
        writer,
        entries.map((entry) => [deleteEntry(entry, entry), setTimer(upgradeEntry(entry), 'any')]),
      );
    }
  }
  // The items of a full batch could be queued in several jobs, and be sent in one whose origin joined their ids with a plus.
  for (let after: Mark | undefined, hasMore = true; hasMore; hasMore = !!after) {
    const { entries, next } = await storage.scan(JOB, { after, limit: ENTRIES_AT_ONCE });
    for (const entry of entries as Entry<JobData>[]) {
      const origins = entry.data.origin.split('+');
      if (origins.length === 1) continue;
      const unqueued = await mapRows(writer, entry.data.ids, (row) =>
        row?.job && origins.includes(row.job) ? [updateRow(row, unqueue(row))] : [],
      );
      await commitAll(writer, [[deleteEntry(entry, entry), ...unqueued.flat()]]);
    }
    after = next;
  }
}

async function commitAll(writer: RowWriter, transactions: Transaction[]): Promise<void> {
  for (const outcome of await writer.commit(transactions)) if (outcome instanceof OperantError) throw outcome;
}
