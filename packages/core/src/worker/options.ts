import { sum } from 'es-toolkit';
import { invalid, show } from '../base/errors.ts';
import { checkInteger, checkKeys, checkQueue } from '../base/input/checks.ts';
import { LIMITS } from '../base/limits.ts';
import { type Duration, parseDuration } from '../base/time/duration.ts';
import { isPlainObject } from '../base/values/codec.ts';
import { DEFAULT_GRACE } from '../execution/runner.ts';

export interface WorkerOptions {
  /**
   * Default: every queue in use, including those that appear later. With a number, a queue has that many slots of its own:
   * `{ mail: 20, reports: 2 }`, or `['mail:20', 'reports:2']`.
   */
  queues?: readonly string[] | Readonly<Record<string, number>>;
  /** How many operations run at a time, over all its queues. Default: the queues' own numbers, and 10 for those that have none. */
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
  /** By queue, for those that have a number of their own. */
  readonly slotsOf: ReadonlyMap<string, number>;
  /** How many slots the other queues share. */
  readonly otherSlots: number;
  readonly maxOperations: number;
}

export function parseWorkerOptions(options: WorkerOptions): WorkerSettings {
  checkKeys('worker()', options, ['queues', 'concurrency', 'maxOperations']);
  const checkSlots = (subject: string, value: unknown): number => checkInteger(subject, value, 1, LIMITS.concurrency);
  const slotsOf = new Map<string, number>();
  const nameOf = ([name, slots]: [unknown, unknown?]): unknown => {
    if (slots === undefined) return name;
    if (slotsOf.has(name as string)) throw invalid('queues', options.queues, `gives ${show(name)} two numbers.`);
    slotsOf.set(name as string, checkSlots(`The number of slots for the queue ${show(name)}`, slots));
    return name;
  };
  const { queues: given } = options;
  const listed = isPlainObject(given)
    ? Object.entries(given)
    : Array.isArray(given)
      ? given.map(splitNumber)
      : undefined;
  const queues = given === undefined ? undefined : parseQueues(listed?.map(nameOf) ?? given);
  const otherSlots = checkSlots('concurrency', options.concurrency ?? 10);
  const hasOthers = queues?.some((queue) => !slotsOf.has(queue)) ?? true;
  return {
    queues,
    concurrency: Math.min(options.concurrency ?? Infinity, sum([...slotsOf.values()]) + (hasOthers ? otherSlots : 0)),
    slotsOf,
    otherSlots,
    maxOperations:
      options.maxOperations === undefined
        ? Infinity
        : checkInteger('maxOperations', options.maxOperations, 1, Infinity),
  };
}

/** A queue's name holds no colon, so one that is there leads to a number. */
function splitNumber(queue: unknown): [name: unknown, slots?: unknown] {
  const [, name, slots = ''] = (typeof queue === 'string' && /^(.*?)\s*:\s*(.*)$/.exec(queue.trim())) || [];
  return name === undefined ? [queue] : [name, /^\d+$/.test(slots) ? Number(slots) : slots];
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
