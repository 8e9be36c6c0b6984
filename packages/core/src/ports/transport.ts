import { LIMITS } from '../base/limits.ts';
import type { Row } from '../model/row.ts';
import type { Finding, Store } from './store.ts';

/** Carries the ids of operations of one class, queue and priority. */
export interface Job {
  readonly id: string;
  /** The job that its operations name: itself, or the one that it was split from. */
  readonly origin: string;
  readonly name: string;
  readonly queue: string;
  readonly priority: number;
  /** When the earliest operation of its origin fell due. */
  readonly dueAt: number;
  /** How many times its operations were given back. */
  readonly depth: number;
  readonly ids: readonly string[];
  /** Set if the job holds permits, each of another group: how many of the ids each covers, in their order. */
  readonly permits?: readonly number[];
}

export interface Delivery {
  readonly job: Job;
  /** The texts of its rows, from a transport that is in the store's own tables and has read them in the same call. */
  readonly texts?: (string | null)[];
  /** Its rows, if it was handed over in memory. */
  readonly rows?: readonly Row[];
  /** Removes the job. One that is not acknowledged within about a lease is delivered again. */
  ack(): Promise<void>;
}

export interface Consumer {
  /** Set if asking for many jobs is one call. Otherwise `wait` must also resolve soon if the last `take` left a job. */
  readonly takesManyAtOnce?: boolean;
  /** Up to `max` jobs, by rank and then in the order sent. Does not wait for any. */
  take(max: number): Promise<Delivery[]>;
  /** Resolves when there may be a job to take, or the consumer is closed. */
  wait(): Promise<void>;
  /** Where a new job wakes only one process: wakes another, since this one will not take it. */
  passSignalOn?(): void;
  close(): Promise<void>;
}

/** Carries jobs from the Operator to workers. It may lose, repeat or reorder them. */
export interface Transport {
  /** Sending a job that is still held does nothing. */
  send(jobs: readonly Job[], delay?: number): Promise<void>;
  /** Whether each job is waiting, or taken and not yet acknowledged. */
  holds(queue: string, ids: readonly string[]): Promise<boolean[]>;
  /** Removes these jobs. One that a consumer has taken may stay until it is acknowledged. */
  remove(queue: string, ids: readonly string[]): Promise<void>;
  consume(queue: string): Consumer;
  /** Removes all that it keeps of a queue, jobs included. */
  forget(queue: string): Promise<void>;
  diagnose(): Promise<Finding[]>;
  close(): Promise<void>;
}

const DEPTHS = 1000;
/** The depth that goes before all others of its priority. */
export const FRONT = DEPTHS - 1;

/**
 * From 1 upward; the lowest goes first. Within a priority, what was given back most often leads.
 * That puts the rest of a job before everything sent after it, so order holds. The highest rank is
 * within BullMQ's limit on priorities, 2^21 - 1.
 */
export function rankOf({ priority, depth }: Job): number {
  return (LIMITS.priority - priority + 1) * DEPTHS - Math.min(depth, FRONT);
}

/** `connectedStore` is for a transport that shares the store's connections. */
export type OpenTransport = (connectedStore: () => Promise<Store>) => Promise<Transport>;
