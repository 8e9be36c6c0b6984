import { writeSync } from 'node:fs';
import type { Row } from '../state/row.ts';
import { timeoutEnding } from '../state/timeout.ts';
import { end, isSameRun } from '../state/transitions.ts';
import { StoreClient } from '../store/client.ts';
import type { Store } from '../store/contract.ts';
import { formatDuration, HOUR } from '../time/duration.ts';
import { Lazy } from '../time/waiting.ts';
import { renewLease } from './lease.ts';
import type { StandIn, WatchdogData } from './pulse.ts';

/** A process blocked this long is ended, unless a run's own timeout allows it more. */
const LONGEST_BLOCK = HOUR;
/** A block this short is left to the main thread, which ends the attempt without ending the process. */
const SHORTEST_BLOCK_MS = 1000;
const LEASES_OF_DOUBT = 5;

/**
 * What the heartbeat thread does while the main thread gives no pulse. A blocked event loop is not a crash,
 * so it renews the lease. It would do so for a hung process too, so it also ends one that is blocked past a timeout.
 */
export function createStandIn(data: WatchdogData, openStore: () => Promise<Store>): StandIn {
  const client = new Lazy(async () => new StoreClient(await openStore()));
  return async (blockedFor, stillBlocked) => standIn(await client.get(), data, blockedFor, stillBlocked);
}

async function standIn(
  client: StoreClient,
  { lease, debugging }: WatchdogData,
  blockedFor: number,
  stillBlocked: () => boolean,
): Promise<void> {
  await client.clock.sync();
  await renewLease(client, lease.id, lease.length, lease.data);
  if (debugging || blockedFor < SHORTEST_BLOCK_MS) return;

  const ids = (await client.store.claims(lease.id)).get(lease.id) ?? [];
  const running = (await client.read(ids)).filter((row): row is Row => row?.lease === lease.id);
  const now = client.clock.now();
  const overdue = running.filter((row) => now - (row.startedAt ?? now) > (row.policy.timeout ?? Infinity));
  const longest = Math.max(LONGEST_BLOCK, ...running.map((row) => row.policy.timeout ?? 0));
  // Nothing tells which run is blocking. While one is still within its timeout it may be that one, and gets some more time.
  const isHung =
    overdue.length > 0 && (overdue.length === running.length || blockedFor > LEASES_OF_DOUBT * lease.length);
  if (!(isHung || blockedFor > longest) || !stillBlocked()) return;

  const fail = (claimed: Row): Promise<unknown> =>
    client.amend(claimed, (row) => (isSameRun(row, claimed) ? end(row, timeoutEnding(row), now) : undefined));
  await Promise.allSettled(overdue.map(fail));
  const culprit = overdue[0] ? `, past the timeout of ${overdue[0].policy.name} (${overdue[0].id})` : '';
  const msg = `Ending this process: its event loop has been blocked for ${formatDuration(blockedFor)}${culprit}.`;
  try {
    // A thread's console goes through the main thread, and so do signal handlers.
    writeSync(2, `${JSON.stringify({ level: 'error', time: new Date(now), msg })}\n`);
  } finally {
    process.kill(process.pid, 'SIGKILL');
  }
}
