import { invalid } from '../base/errors.ts';
import { checkInteger, checkKeys, checkQueue } from '../base/input/checks.ts';
import { LIMITS } from '../base/limits.ts';
import { type Duration, parseDuration } from '../base/time/duration.ts';
import { DEFAULT_GRACE } from '../execution/runner.ts';

export interface WorkerOptions {
  /** Default: every queue in use, including those that appear later. */
  queues?: readonly string[];
  /** How many operations run at a time, over all its queues. Default 10. */
  concurrency?: number;
  /** Stop after starting this many operations. Default: no limit. */
  maxOperations?: number;
}

export interface StopOptions {
  /** How long running operations get to end before they are aborted and put back. Default 25 s. */
  grace?: Duration;
}

export interface WorkerSettings {
  readonly queues: readonly string[] | undefined;
  readonly concurrency: number;
  readonly maxOperations: number;
}

export function parseWorkerOptions(options: WorkerOptions): WorkerSettings {
  checkKeys('worker()', options, ['queues', 'concurrency', 'maxOperations']);
  return {
    queues: options.queues === undefined ? undefined : parseQueues(options.queues),
    concurrency: checkInteger('concurrency', options.concurrency ?? 10, 1, LIMITS.concurrency),
    maxOperations:
      options.maxOperations === undefined
        ? Infinity
        : checkInteger('maxOperations', options.maxOperations, 1, Infinity),
  };
}

export function parseQueues(queues: unknown): string[] {
  if (!Array.isArray(queues) || queues.length === 0) {
    throw invalid('queues', queues, "must be a list of one or more names, such as ['mail'].");
  }
  return [...new Set(queues.map((queue) => checkQueue('A queue in queues', queue)))];
}

export function parseGrace(options: StopOptions): number {
  checkKeys('stop()', options, ['grace']);
  return parseDuration('grace', options.grace ?? DEFAULT_GRACE);
}
