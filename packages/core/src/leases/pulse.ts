/** This is all that the heartbeat thread loads until it is needed, which keeps its cost in memory and start-up small. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { LeaseData } from './lease.ts';

export interface WatchdogData {
  /** One counter, which the main thread raises for as long as its event loop turns. */
  readonly pulse: Int32Array;
  readonly pulseMs: number;
  readonly lease: { readonly id: string; readonly length: number; readonly data: LeaseData };
  /** A process that waits at a breakpoint is not ended. */
  readonly debugging: boolean;
  readonly store: unknown;
}

export type StandIn = (blockedFor: number, stillBlocked: () => boolean) => Promise<void>;

/** Calls the stand-in, again and again, while the main thread gives no pulse. */
export async function watchPulse({ pulse, pulseMs }: WatchdogData, load: () => Promise<StandIn>): Promise<never> {
  let standIn: Promise<StandIn> | undefined;
  let seen = Atomics.load(pulse, 0);
  // Counted in this thread's own steps: a process that was frozen as a whole was not blocked.
  let blockedFor = 0;
  for (;;) {
    await sleep(pulseMs);
    const latest = Atomics.load(pulse, 0);
    blockedFor = latest === seen ? blockedFor + pulseMs : 0;
    seen = latest;
    if (blockedFor < 2 * pulseMs) continue;
    standIn ??= load();
    // A store error is the main thread's to report, once it runs again.
    await (await standIn)(blockedFor, () => Atomics.load(pulse, 0) === latest).catch(() => {});
  }
}
