import { randomBytes } from 'node:crypto';
import type { MEASURES } from './measures.ts';

/** One timed run of one system, in a process of its own. */
export interface Trial {
  readonly system:
    | 'operant'
    | 'bullmq'
    | 'groupmq'
    | 'bee-queue'
    | 'graphile-worker'
    | 'pg-boss'
    | 'dbos'
    | 'openworkflow';
  /** Default: throughput. */
  readonly measure?: keyof typeof MEASURES;
  readonly store: string;
  readonly transport?: string;
  readonly count: number;
  /** With 0, nothing runs the items. */
  readonly concurrency: number;
  /** Gives BullMQ plain jobs, and not delayed ones. */
  readonly undelayed?: boolean;
  /** How long each item awaits. */
  readonly awaitMs?: number;
  readonly payloadBytes?: number;
  /** What Operant's operations use. */
  readonly feature?: 'keys' | 'limits' | 'fan-in' | 'pairs' | 'steps' | 'undos' | 'batches' | 'ordered' | 'stacked';
  /** Takes Operant's statistics out, to show what they cost. */
  readonly withoutStats?: boolean;
  /** How many groups their limits have. Default `GROUPS`. */
  readonly tenants?: number;
  /** How many items are scheduled at a time. Default `CALL_SIZE`. */
  readonly callSize?: number;
  /** Gives the Operator a process of its own. It is for the everyday measure. */
  readonly isApart?: boolean;
  /** Set in the further processes of a trial, which run no items. */
  readonly role?: 'producer' | 'operator';
}

export const GROUPS = 1000;
export const CALL_SIZE = 1000;

/** The steps of the workflow that is compared. */
export const STEPS = ['reserve', 'charge', 'ship'];

export interface Payload {
  readonly n: number;
  readonly text: string;
}

/** A system that is connected, with its workers waiting. */
export interface Contender {
  add(payloads: Payload[], dueAt?: (payload: Payload) => number): Promise<unknown>;
  /** Only the systems that are compared call by call have it. */
  addOne?(payload: Payload, delay: number): Promise<unknown>;
  /** Resolves when the last completion is stored. Called once every item has run. */
  settled(): Promise<void>;
  close(): Promise<void>;
}

export type Work = (payload: Payload) => Promise<void> | undefined;
export type Open = (trial: Trial, work: Work) => Promise<Contender>;

export async function until(test: () => Promise<boolean>): Promise<void> {
  while (!(await test())) await new Promise((resolve) => setTimeout(resolve, 2));
}

export interface Outcome {
  /** A measure with one figure calls it `value`. */
  readonly figures: Readonly<Record<string, number>>;
  /** The peak resident memory of the process. */
  readonly megabytes: number;
}

/** What a measure works with. */
export interface Bench {
  readonly trial: Trial;
  readonly contender: Contender;
  /** Resolves when that many items have run in all. */
  ran(count: number): Promise<void>;
  /** When each item began to run, by `wallTime`. */
  readonly startedAt: Float64Array;
}

export const wallTime = (): number => performance.timeOrigin + performance.now();

/** The payloads of a trial, a call at a time. */
export function* batches({ count, payloadBytes, callSize = CALL_SIZE }: Trial): Generator<Payload[]> {
  const text = payloadBytes ? randomBytes(payloadBytes / 2).toString('hex') : 'someone@example.com';
  for (let start = 0; start < count; start += callSize) {
    yield Array.from({ length: Math.min(callSize, count - start) }, (_, index) => ({ n: start + index, text }));
  }
}
