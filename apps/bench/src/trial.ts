import type { MEASURES } from './measures.ts';

/** One timed run of one system, in a process of its own. */
export interface Trial {
  readonly system: 'operant' | 'bullmq' | 'bee-queue' | 'graphile-worker' | 'pg-boss' | 'dbos' | 'openworkflow';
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
  /** How many groups their limits have. Default 1,000. */
  readonly tenants?: number;
}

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
