/**
 * The upgrade from format 1. A storage first sets the old rows aside, under names that older code cannot write to, and
 * keeps its entries, most of which have not changed. This then copies the rows, a bounded part at a time.
 */

import { performance } from '../base/async/node-timers.ts';
import { sleep } from '../base/async/waiting.ts';
import { defined, OperantError } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { UNSENT } from '../model/ids.ts';
import { revise } from '../model/next-row.ts';
import type { Row } from '../model/row.ts';
import { mapRows } from '../ports/read-budget.ts';
import type { Storage } from '../ports/storage.ts';
import type { Entry, Writer } from '../ports/store.ts';
import { putEntry } from '../ports/writes.ts';
import { UPGRADE, upgradeEntries } from './format-2.ts';
import { upgradeRow } from './older-rows.ts';
import { RowWriter } from './row-writer.ts';

/** The rows of format 1 that a storage has set aside. */
export interface FormerRows {
  /** About how many there were at the start. */
  readonly total: number;
  /** Some of the rows, within the budget of a read, or none at the end. `last` is the id of the last row that was copied. */
  read(last: string): Promise<Row[]>;
  /** Called once these rows are copied. */
  discard?(ids: string[]): Promise<void>;
  /** Removes what is left of format 1. Several processes may call it. */
  drop(): Promise<void>;
}

/**
 * Each part is committed together with this entry, on the token that was read before the part. So of several processes
 * only one copies a part, and one that was paused cannot bring back rows that have been deleted since. It is kept for good.
 */
const PROGRESS = { kind: UPGRADE, key: 'format 2', at: 0 };

interface Progress {
  readonly copied: number;
  readonly last: string;
  readonly isDone?: true;
}

const REPORT_MS = 2000;
/** While the entry keeps changing at least this often, another process is at work, and this one only waits. */
const WAIT_MS = 500;

export async function upgradeRows(storage: Storage, former: FormerRows, logger: Logger): Promise<void> {
  const store = new RowWriter(storage);
  const readProgress = async (): Promise<Entry<Progress> | undefined> =>
    (await store.entries(PROGRESS.kind, [PROGRESS.key]))[0] as Entry<Progress> | undefined;
  let reportedAt = -Infinity;
  let isWaiting = false;
  let entry = await readProgress();
  const wasDone = entry?.data.isDone;
  if (!wasDone) await upgradeEntries(storage);
  while (!entry?.data.isDone) {
    const { copied = 0, last = '' } = entry?.data ?? {};
    if (performance.now() - reportedAt >= REPORT_MS) {
      reportedAt = performance.now();
      const total = Math.max(former.total, copied);
      logger.info({}, `Upgrading the store from format 1: ${copied} of about ${total} operations are done.`);
    }
    const seen = entry?.token;
    if (isWaiting) await sleep(WAIT_MS);
    else {
      try {
        isWaiting = !(await copyPart(store, former, entry, { copied, last }));
      } catch (error) {
        // Another process may have finished, and dropped the old rows.
        if (!(await readProgress())?.data.isDone) throw error;
      }
    }
    entry = await readProgress();
    if (entry?.token === seen) isWaiting = false;
  }
  await former.drop();
  if (!wasDone) logger.info({}, 'The store has been upgraded from format 1.');
}

/** Resolves to whether this process wrote the part. */
async function copyPart(
  store: Writer,
  former: FormerRows,
  entry: Entry | undefined,
  { copied, last }: Progress,
): Promise<boolean> {
  const rows = await former.read(last);
  const commit = async (some: Row[]): Promise<boolean> => {
    const data: Progress =
      rows.length > 0
        ? { copied: copied + some.length, last: defined(rows.at(-1)).id }
        : { copied, last, isDone: true };
    // With its old token, a row that is copied already would make this commit look as if it had applied before.
    const copies = some.map((row) => ({
      key: row.id,
      before: undefined,
      after: revise(upgradeRow(row), { token: UNSENT }),
      isCopy: true,
    }));
    const [outcome] = await store.commit([[putEntry({ ...PROGRESS, data }, entry), ...copies]]);
    if (outcome instanceof OperantError) throw outcome;
    return outcome === true;
  };
  // A process that was killed before it could discard a part has left rows that are copied already.
  const missing = async (): Promise<Row[]> => {
    const exists = await mapRows(
      store,
      rows.map(({ id }) => id),
      Boolean,
    );
    return rows.filter((_, index) => !exists[index]);
  };
  if (!(await commit(rows)) && !(await commit(await missing()))) return false;
  await former.discard?.(rows.map(({ id }) => id));
  return true;
}
