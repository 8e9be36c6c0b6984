/**
 * Any process can store, move or cancel an operation of a group, and most cannot give it a permit. So each batch of writes
 * also stores one _wake-up_: a timer that names the groups at which an Operator must look. It is a new entry, and so can
 * neither lose a race nor lock a group for the length of a user's transaction.
 */

import { holdsSchedule, holdsTurn } from './groups.ts';
import type { Row } from './row.ts';
import { awaitsPermit, dueSince, waitOf } from './row.ts';
import { isScheduledInGroup, keepsTerms } from './terms.ts';

export const WAKE_UP = 'wake-up';
/** For groups with a resumed operation. Workers act on these if no Operator is there to do it at once. */
export const URGENT_WAKE_UP = 'urgent wake-up';

/** The lanes of groups, by what has happened there. */
export interface WakeUp {
  /** An operation may be ready to start. */
  readonly due?: readonly string[];
  /** An operation was scheduled. */
  readonly scheduled?: readonly string[];
  /** A permit may be free, since an operation has left it otherwise than by the end of its own run. */
  readonly released?: readonly string[];
  /** `app.setLimit` has changed the numbers of this limit. */
  readonly changed?: { readonly name: string; readonly group: string | null };
}

/** Gathers the wake-ups of one batch. */
export class WakeUps {
  readonly #due = new Set<string>();
  readonly #scheduled = new Set<string>();
  readonly #released = new Set<string>();
  readonly #resumed = new Set<string>();
  #at = 0;

  note(before: Row | undefined, after: Row | undefined): void {
    const [from, to] = [before?.features?.lane, after?.features?.lane];
    if (before && from !== undefined) {
      if (leavesPermit(before, after)) this.#released.add(from);
      else if (before.state !== 'running' && letsOthersGo(before, after)) this.#due.add(from);
    }
    if (!after || to === undefined) return;
    const isWaiting = awaitsPermit(after);
    if (!isWaiting && !isScheduledInGroup(after)) return;
    // Only a decision on the group itself makes a scheduled operation wait.
    if (
      before &&
      ((before.state === after.state && before.reasonCode === after.reasonCode && keepsTerms(before, after)) ||
        (isWaiting && before.state === 'scheduled'))
    )
      return;
    if (isWaiting) this.#at = Math.max(this.#at, dueSince(after));
    (isWaiting ? this.#due : after.reasonCode === 'resumed' ? this.#resumed : this.#scheduled).add(to);
  }

  /** The entries to store. The time is when the work fell due, so that a single pass does not follow a stream of new work for ever. */
  get timers(): { kind: string; at: number; data: WakeUp }[] {
    const list = (lanes: Set<string>): string[] | undefined => (lanes.size > 0 ? [...lanes] : undefined);
    const data = { due: list(this.#due), scheduled: list(this.#scheduled), released: list(this.#released) };
    return [
      { kind: WAKE_UP, at: this.#at, data },
      { kind: URGENT_WAKE_UP, at: 0, data: { scheduled: list(this.#resumed) } },
    ].filter(({ data }) => Object.values(data).some(Boolean));
  }
}

/** Whoever runs an operation reports on its permit. Only a run finishes its operation, suspends it, or fails it without a crash. */
function leavesPermit(before: Row, after: Row | undefined): boolean {
  if (before.state === 'queued') return after?.state !== 'running' && after?.job !== before.job;
  if (before.state !== 'running' || after?.state === 'running' || after?.state === 'finished') return false;
  return !waitOf(after) && !(after?.state === 'failed' && after.crashes === before.crashes);
}

/** Whether it leaves its ordered group, or stops holding its schedule. */
function letsOthersGo(before: Row, after: Row | undefined): boolean {
  if (holdsSchedule(before) && !holdsSchedule(after)) return true;
  return holdsTurn(before) && !(holdsTurn(after) && before.features?.lane === after?.features?.lane);
}
