import type { Runner } from '../execution/runner.ts';
import type { BusySlots } from './busy-slots.ts';
import type { CrashIsolation } from './crash-isolation.ts';
import type { RunTimes } from './run-times.ts';
import type { UnknownClasses } from './unknown-classes.ts';

/** What the slots of one worker share. `WorkerPool` is the real one, and the test kit has a simpler one. */
export interface WorkerContext {
  readonly runner: Runner;
  readonly slots: BusySlots;
  readonly isolation: CrashIsolation;
  readonly runTimes: RunTimes;
  readonly unknownClasses: UnknownClasses;
  /** Aborted when the worker stops claiming. */
  readonly signal: AbortSignal;
  /** How many of the slots that a queue may use are free, and can find no job. */
  idleSlots(queue: string): number;
  /** Notes that so many jobs are on their way back to a queue. */
  gaveBack(queue: string, jobs: number): void;
  /** Whether a slot may start the next operation of its job. */
  mayStart(queue: string): boolean;
  /** Counts starts against `maxOperations`. A negative number takes one back that did not happen. */
  countStarts(operations: number): void;
  /** Resolves when the slot of an aborted run may be used again. `overrun` resolves when that run really ends. */
  waitForAborted(overrun: Promise<unknown>): Promise<void>;
}
