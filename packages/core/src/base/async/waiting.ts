import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { clamp, random } from 'es-toolkit';
import { clearTimeout, setImmediate, setTimeout } from './node-timers.ts';

/** Node fires a longer timer at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

/** A time that has passed counts as now. Newer versions of Node print a warning for a negative delay. */
export function timerDelay(ms: number): number {
  return clamp(ms, 0, LONGEST_TIMER);
}

/** Resolves after `ms`, or as soon as the signal aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(timerDelay(ms), undefined, { signal }).catch(() => {});
}

/** For a signal that every slot may wait on, without Node's warning of a leak. */
export function sharedAbortController(): AbortController {
  const stopper = new AbortController();
  setMaxListeners(0, stopper.signal);
  return stopper;
}

/** Waits for `work` to settle, for at most `ms`. Resolves to whether it did. */
export function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timerDelay(ms), false);
    const settled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/** Between half of `ms` and all of it, so that processes which wait for the same thing do not stay in step. */
export function jittered(ms: number): number {
  return random(ms / 2, ms);
}

/** Lets timers and I/O have a turn, in the middle of long work that would not. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
