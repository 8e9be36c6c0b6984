import type { Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import { annotate, claim, type Ending, end, isQueuedIn } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry } from '../store/contract.ts';
import { deleteEntry } from '../store/writes.ts';
import { deadlineOf } from './deadlines.ts';
import { openingOf } from './opening.ts';

const OUTSIDE_WINDOW = 'Waiting for its window to open.';
const EXPIRED: Ending = { kind: 'canceled', reason: 'It expired before it could start.' };

/** Moves a new row to the opening of its window. */
export function confine(row: Row): Row {
  const at = row.policy.window ? openingOf(row.policy.window, row.shouldRunAt) : row.shouldRunAt;
  return at === row.shouldRunAt ? row : { ...row, shouldRunAt: at, reason: OUTSIDE_WINDOW };
}

/** What becomes of an operation that may not start now. Undefined if it may. */
export function detourOf(row: Row, now: number): Row | undefined {
  if (hasExpired(row, now)) return end(row, EXPIRED, now);
  const at = row.policy.window ? openingOf(row.policy.window, now) : now;
  return at === now
    ? undefined
    : annotate(end(row, { kind: 'postponed', until: { at } }, now), { reason: OUTSIDE_WINDOW });
}

/** The last word is the claim's: a window can close, and a deadline pass, while an operation is queued. */
export function claimOrDetour(row: Row, job: string, lease: string, now: number): Row | undefined {
  return isQueuedIn(row, job) ? (detourOf(row, now) ?? claim(row, job, lease, now)) : undefined;
}

/** Takes what `claimOrDetour` wrote. Gives it back if it is a claim. */
export function unlessDetoured(runtime: Runtime, written: Row | undefined): Row | undefined {
  if (!written || written.state === 'running') return written;
  reportDetour(runtime, written);
  return undefined;
}

export function reportDetour({ events }: Runtime, row: Row): void {
  events.emit(row.state === 'canceled' ? 'canceled' : 'postponed', row);
}

export async function expire(runtime: Runtime, client: StoreClient, alarm: Entry): Promise<void> {
  const now = Math.max(client.clock.now(), alarm.at);
  const row = await client.readOne(alarm.key);
  const expired =
    row && (await client.amend(row, (found) => (hasExpired(found, now) ? end(found, EXPIRED, now) : undefined)));
  if (expired) reportDetour(runtime, expired);
  else await client.commit([deleteEntry(alarm, alarm)]);
}

function hasExpired(row: Row, now: number): boolean {
  return row.ties !== null && now > (deadlineOf(row) ?? Infinity);
}
