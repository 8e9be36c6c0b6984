/** This is all that the heartbeat thread loads until it is needed, which keeps its cost in memory and start-up small. */

import { setTimeout as sleep } from 'node:timers/promises';
import { clearTimeout, setTimeout } from '../../base/async/node-timers.ts';
import type { LeaseData } from '../../jobs/processes.ts';

export interface HeartbeatThreadData {
  /** One counter, which the main thread raises for as long as its event loop turns. */
  readonly pulse: Int32Array;
  readonly pulseMs: number;
  /** `CALLING` of `blocker.ts`. */
  readonly calling: Int32Array;
  readonly lease: { readonly id: string; readonly length: number; readonly data: LeaseData };
  /** The names of the classes that have an `onFailure`. */
  readonly withOnFailure: readonly string[];
  /** A process that waits at a breakpoint is not ended. */
  readonly debugging: boolean;
  readonly store: unknown;
}

/** The run whose code is blocking the event loop. */
export interface Blocker {
  readonly id: string;
  readonly attempt: number;
}

/** Does the work of `backup-heartbeat.ts` once. `blockedFor` is in milliseconds. */
export type BackupHeartbeat = (
  blockedFor: number,
  blocker: Blocker | undefined,
  stillBlocked: () => boolean,
) => Promise<void>;

/** Names the global function by which the main thread tells its blocker. */
export const FIND_BLOCKER = 'operant.find-blocker';
const ASK_AFTER_MS = 500;

/** Interrupts the main thread to evaluate an expression there. During a native call it waits for that to return. */
export async function evaluateOnMainThread(expression: string): Promise<unknown> {
  const session = new (await import('node:inspector/promises')).Session();
  session.connectToMainThread();
  try {
    return (await session.post('Runtime.evaluate', { expression, returnByValue: true })).result.value;
  } finally {
    session.disconnect();
  }
}

function readCalling(calling: Int32Array): Blocker | undefined {
  const [length = 0, attempt = 0] = calling;
  return length > 0 ? { id: String.fromCharCode(...calling.subarray(2, 2 + length)), attempt } : undefined;
}

/** Calls the backup heartbeat, again and again, while the main thread gives no pulse. */
export async function watchPulse(
  { pulse, pulseMs, calling }: HeartbeatThreadData,
  load: () => Promise<BackupHeartbeat>,
): Promise<never> {
  let backup: Promise<BackupHeartbeat> | undefined;
  let seen = Atomics.load(pulse, 0);
  // Counted in this thread's own steps: a process that was frozen as a whole was not blocked.
  let blockedFor = 0;
  let found: Blocker | undefined;
  let isAsking = false;
  const ask = async (): Promise<void> => {
    isAsking = true;
    // While an answer is overdue, the last one may no longer be true.
    const forget = setTimeout(() => {
      found = undefined;
    }, ASK_AFTER_MS);
    // Without an inspector, as under Node's permission model, the blocker stays unknown.
    const answer = await evaluateOnMainThread(`globalThis[Symbol.for('${FIND_BLOCKER}')]()`).catch(() => undefined);
    clearTimeout(forget);
    found = answer as Blocker | undefined;
    await sleep(ASK_AFTER_MS);
    isAsking = false;
  };
  for (;;) {
    await sleep(pulseMs);
    const latest = Atomics.load(pulse, 0);
    blockedFor = latest === seen ? blockedFor + pulseMs : 0;
    seen = latest;
    if (blockedFor === 0) found = undefined;
    const blocker = readCalling(calling) ?? found;
    if (blockedFor >= ASK_AFTER_MS && !isAsking) void ask();
    if (blockedFor < 2 * pulseMs) continue;
    backup ??= load();
    // A store error is the main thread's to report, once it runs again.
    await (await backup)(blockedFor, blocker, () => Atomics.load(pulse, 0) === latest).catch(() => {});
  }
}
