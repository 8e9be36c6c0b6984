import type { Finding, Job } from '@operant/core';
import type { Queue, Worker, WorkerOptions } from 'bullmq';

/** A job's name, queue and id are BullMQ's own fields. */
export type JobData = Pick<Job, 'origin' | 'priority' | 'dueAt' | 'depth' | 'ids'>;

/** What a BullMQ queue and worker have in common. */
export interface Resource {
  on(event: 'error', listener: () => void): unknown;
  waitUntilReady(): Promise<unknown>;
  close(force: boolean): Promise<void>;
}

export type BullQueue = Resource & Pick<Queue<JobData>, 'addBulk'>;
export type BullWorker = Resource &
  Pick<Worker<JobData>, 'getNextJob' | 'startStalledCheckTimer'> & {
    /** Resolves when a job may have been added, or after that many seconds. */
    awaitJob(seconds: number): Promise<unknown>;
  };

export type TimingOptions = Pick<WorkerOptions, 'lockDuration' | 'stalledInterval' | 'maxStalledCount'>;

/** What differs between BullMQ on Redis and BullMQ on PostgreSQL. */
export interface Backend {
  queue(name: string): BullQueue;
  /** With no processor: Operant takes jobs itself, because its slots are shared among queues. */
  worker(name: string, options: TimingOptions): Promise<BullWorker>;
  holds(queue: string, ids: readonly string[]): Promise<boolean[]>;
  /** Makes a call of BullMQ's, with a deadline, and with errors that name the server. */
  call<T>(send: () => Promise<T>): Promise<T>;
  diagnose(): Promise<Finding[]>;
  close(): Promise<void>;
}

/** Nothing reads BullMQ's events, so few are kept. On PostgreSQL, 0 would mean all. */
export const STREAMS = { events: { maxLen: 100 } } as const;
