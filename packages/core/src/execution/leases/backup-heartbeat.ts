import { writeSync } from 'node:fs';
import { isNotNil } from 'es-toolkit';
import { Lazy } from '../../base/async/lazy.ts';
import { formatDuration, HOUR } from '../../base/time/duration.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { end } from '../../model/end.ts';
import { INTERRUPTED, timeoutEnding } from '../../model/endings.ts';
import type { Row } from '../../model/row.ts';
import { isSameRun } from '../../model/transitions.ts';
import { renewLease } from './lease.ts';
import { type BackupHeartbeat, type Blocker, evaluateOnMainThread, type HeartbeatThreadData } from './pulse.ts';

/** A process blocked this long is ended, unless a run's own timeout allows it more. */
const LONGEST_BLOCK = HOUR;
/** A block this short is left to the main thread, which ends the attempt without ending the process. */
export const SHORTEST_BLOCK_MS = 1000;
/** A block whose cause is not known is tolerated for this many leases. */
export const UNKNOWN_BLOCK_LEASES = 5;

/**
 * What the heartbeat thread does while the main thread gives no pulse. A blocked event loop is not a crash,
 * so it renews the lease. It would do so for a hung process too, so it also ends one that is blocked past a timeout.
 */
export function backupHeartbeatOf(data: HeartbeatThreadData, openStore: () => Promise<StoreGateway>): BackupHeartbeat {
  const store = new Lazy(openStore);
  return async (...block) => beat(await store.get(), data, ...block);
}

async function beat(
  store: StoreGateway,
  { lease, debugging, withOnFailure }: HeartbeatThreadData,
  blockedFor: number,
  blocker: Blocker | undefined,
  stillBlocked: () => boolean,
): Promise<void> {
  await store.clock.sync();
  await renewLease(store, lease.id, lease.length, lease.data);
  if (debugging || blockedFor < SHORTEST_BLOCK_MS) return;

  const ids = (await store.driver.claims(lease.id)).get(lease.id) ?? [];
  const running = (await store.mapRows(ids, (row) => (row?.lease === lease.id ? row : undefined))).filter(isNotNil);
  const culprit = blocker && (await store.readOne(blocker.id));
  // Another worker in this process holds that claim, and its own thread decides.
  if (culprit?.state === 'running' && culprit.attempts === blocker?.attempt && culprit.lease !== lease.id) return;
  const now = store.clock.now();
  if (!isHung(culprit, running, blockedFor, lease.length, now) || !stillBlocked()) return;

  // With no culprit the claims are left to recovery, which counts a crash for each and so finds the one that hangs.
  const settle = (claimed: Row): Promise<unknown> => {
    const isCulprit = claimed.id === blocker?.id && claimed.attempts === blocker.attempt;
    const ending = isCulprit ? timeoutEnding(claimed) : INTERRUPTED;
    return store.update(claimed, (row) =>
      isSameRun(row, claimed) ? end(row, ending, now, withOnFailure.includes(row.policy.name)) : undefined,
    );
  };
  if (culprit) await Promise.allSettled(running.map(settle));
  const cause = culprit
    ? `, past the timeout of ${culprit.policy.name} (${culprit.id}), which is blocking it`
    : '. What is blocking it is not known, so no operation loses a try';
  await endProcess(
    `Ending this process: its event loop has been blocked for ${formatDuration(blockedFor)}${cause}.`,
    now,
  );
}

function isHung(culprit: Row | undefined, running: Row[], blockedFor: number, lease: number, now: number): boolean {
  const isOverdue = (row: Row): boolean => now - (row.startedAt ?? now) > (row.policy.timeout ?? Infinity);
  if (culprit) return isOverdue(culprit);
  const longest = Math.max(LONGEST_BLOCK, ...running.map((row) => row.policy.timeout ?? 0));
  return blockedFor > (running.some(isOverdue) ? UNKNOWN_BLOCK_LEASES * lease : longest);
}

async function endProcess(msg: string, now: number): Promise<void> {
  try {
    // A thread's console goes through the main thread, and so do signal handlers.
    writeSync(2, `${JSON.stringify({ level: 'error', time: new Date(now), msg })}\n`);
  } finally {
    process.kill(process.pid, 'SIGKILL');
    // Process 1 of a container is immune to its own signals.
    await evaluateOnMainThread('process.abort()');
  }
}
