import { defined } from '../../base/errors.ts';
import { postponeLocked } from '../../commit/timer-entries.ts';
import { resume } from '../../model/moves.ts';
import type { Row } from '../../model/row.ts';
import { waitOf } from '../../model/row.ts';
import type { Entry, EntryWrite, RowWrite } from '../../ports/store.ts';
import { deleteEntry, setTimer } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';

/** A suspended operation that waits until a time has a timer of this kind under its id. */
export const WAKE = 'wake';

export function wakeTimerFor({ key, before, after }: RowWrite): EntryWrite[] {
  const at = waitOf(after)?.until;
  if (at === waitOf(before)?.until) return [];
  return [
    at === undefined ? deleteEntry({ kind: WAKE, key }, 'any') : setTimer({ kind: WAKE, key, at, data: null }, 'any'),
  ];
}

/** Resuming an operation also deletes its timer, as a derived write. */
export async function wakeAll({ connections, events }: FeatureContext, timers: Entry[]): Promise<boolean> {
  const store = (await connections.store()).noWait;
  const wake = async (timer: Entry, row: Row | undefined): Promise<void> => {
    const isOver = (found: Row): boolean => (waitOf(found)?.until ?? Infinity) <= timer.at;
    const resumed = row && (await store.update(row, (found) => (isOver(found) ? resume(found, timer.at) : undefined)));
    if (resumed) events.entered(resumed);
    else await store.commit([deleteEntry(timer, timer)]);
  };
  return postponeLocked(store, timers, (some) =>
    store.mapRows(
      some.map(({ key }) => key),
      (row, index) => wake(defined(some[index]), row),
    ),
  );
}
