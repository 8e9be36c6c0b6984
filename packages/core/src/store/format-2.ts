/**
 * The upgrade from format 2. Its rows stay as they are, but format 3 derives more from them: two kinds of term, the lanes
 * of operations that wait for a permit, and copies as JSON. A storage stores `REINDEXING` as it changes the number of its
 * format, and every process that opens the store then helps until that entry is gone.
 */

import { OperantError } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { TOKEN_LENGTH } from '../model/ids.ts';
import { DEFAULT_LANE, laneOf } from '../model/lanes.ts';
import { listedAt, type Row, referenceTo } from '../model/row.ts';
import { termsOfTrouble } from '../model/terms.ts';
import type { Storage } from '../ports/storage.ts';
import { type Entry, UNORDERED } from '../ports/store.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';
import { ChangeSet } from './changes.ts';
import { changeJsonCopies } from './json-copies.ts';
import { RowWriter } from './row-writer.ts';
import { UPGRADE } from './upgrade.ts';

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
    const { page, done = 0 } = entry.data;
    const { ids: all, next } = await storage.ids(page);
    const ids = all.slice(done);
    const rows = ids.length > 0 ? writer.unpackAll(ids, await writer.readPacked(ids, false)) : [];
    const data: Progress = rows.length < ids.length ? { page, done: done + rows.length } : { page: next };
    const isLast = rows.length === ids.length && next === undefined;
    const changes = new ChangeSet([[isLast ? deleteEntry(entry, entry) : putEntry({ ...entry, data }, entry)]]);
    for (const row of rows) if (row) reindex(changes, row, !!storage.keepsJsonCopies);
    const applied = await storage.apply(changes);
    if (applied instanceof OperantError) throw applied;
  }
}

function reindex(changes: ChangeSet, row: Row, keepsJsonCopies: boolean): void {
  changes.termsAdded.push(...termsOfTrouble(row));
  if (keepsJsonCopies) changeJsonCopies(changes, row.id, undefined, row);
  const { state, policy } = row;
  if (state !== 'waiting' || laneOf(row) === DEFAULT_LANE) return;
  const member = {
    state,
    queue: policy.queue,
    name: policy.name,
    references: [referenceTo(row)],
    times: [listedAt(row)],
  };
  changes.lanesLeft.push({ ...member, lane: DEFAULT_LANE });
  changes.lanesEntered.push({ ...member, lane: laneOf(row) });
}
