import { postponeLocked } from '../../commit/timer-entries.ts';
import { end } from '../../model/end.ts';
import type { Entry, EntryWrite, RowWrite } from '../../ports/store.ts';
import { deleteEntry, setTimer } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';
import { deadlineOf, EXPIRED, hasExpired } from './rules.ts';

/** An operation that can still expire has a timer of this kind under its id, so that it is canceled wherever it waits. */
export const DEADLINE = 'deadline';

/** Keeps the timer in step with the row. */
export function deadlineTimerWrites({ key, before, after }: RowWrite): EntryWrite[] {
  const deadline = deadlineOf(after);
  if (deadline === deadlineOf(before)) return [];
  return [
    deadline === undefined
      ? deleteEntry({ kind: DEADLINE, key }, 'any')
      : setTimer({ kind: DEADLINE, key, at: deadline + 1, data: null }, 'any'),
  ];
}

/** Cancels the operations of these timers. Canceling one also deletes its timer, as a derived write. */
export async function expireAll({ connections, events }: FeatureContext, timers: Entry[]): Promise<boolean> {
  const store = (await connections.store()).noWait;
  const expire = async (timer: Entry): Promise<void> => {
    const now = Math.max(store.clock.now(), timer.at);
    const row = await store.readOne(timer.key);
    const expired =
      row && (await store.update(row, (found) => (hasExpired(found, now) ? end(found, EXPIRED, now) : undefined)));
    if (expired) events.ended(expired, EXPIRED);
    else await store.commit([deleteEntry(timer, timer)]);
  };
  return postponeLocked(store, timers, (some) => Promise.all(some.map(expire)));
}
