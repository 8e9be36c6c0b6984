/** Tools for the code that handles timers. */

import type { Entry } from '../ports/store.ts';
import { putEntry, setTimer } from '../ports/writes.ts';
import type { StoreGateway } from './gateway.ts';
import { ifLocked, LOCKED_PAUSE_MS } from './locks.ts';

/**
 * Calls `handle`, which must commit through `store.noWait`. If it meets a lock, each entry is handled by itself, and
 * those that need a locked record are set to a later time. Resolves to whether any entry was handled or moved.
 */
export function postponeLocked<Data>(
  store: StoreGateway,
  entries: Entry<Data>[],
  handle: (entries: Entry<Data>[]) => Promise<unknown>,
): Promise<boolean> {
  const tryAll = (some: Entry<Data>[]): Promise<boolean> => handle(some).then(() => true);
  const postpone = (entry: Entry): Promise<boolean> =>
    store.commitUnlessLocked([setTimer({ ...entry, at: store.clock.now() + LOCKED_PAUSE_MS }, entry)]);
  const tryEach = async (): Promise<boolean> =>
    (await Promise.all(entries.map((entry) => tryAll([entry]).catch(ifLocked(() => postpone(entry)))))).includes(true);
  return tryAll(entries).catch(ifLocked(tryEach));
}

/** Moves the entries of a kind whose time is after `latest` back to it. `change` corrects the times in their data. */
export async function rewindEntries<Data>(
  store: StoreGateway,
  kind: string,
  latest: number,
  change: (data: Data) => Data = (data) => data,
): Promise<void> {
  const rewind = (entry: Entry<Data>): Promise<boolean> =>
    store.commit([putEntry({ ...entry, at: latest, data: change(entry.data) }, entry)]);
  for await (const page of store.scan<Data>(kind)) await Promise.all(page.filter(({ at }) => at > latest).map(rewind));
}
