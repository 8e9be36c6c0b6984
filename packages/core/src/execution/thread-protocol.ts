import type { MessagePort } from 'node:worker_threads';
import type { ErrorCode } from '../base/errors.ts';
import type { LogLevel } from '../base/logger.ts';
import type { Definition } from '../definition/definition.ts';
import type { Ending } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import type { LogLine } from './operation-logger.ts';

/**
 * A run in a thread has a `Run` on either side. The worker's holds the claim, goes through the middleware and stores the
 * ending. The thread's calls the user's code, with a connection of its own for steps and `this.app`. They talk over a port.
 */

/** An app's threads. Core knows no library for them. */
export interface ThreadPool {
  /** Resolves once a thread has loaded those of these classes that run there. */
  start(classes: readonly Definition[]): Promise<void>;
  /** Resolves once fewer callers hold a reservation than there are threads, to a function that ends this one. */
  reserve(): Promise<() => void>;
  /** Rejects if the thread dies. The signal ends the thread, or keeps the task from starting. */
  run(task: ThreadTask, signal: AbortSignal): Promise<unknown>;
  close(): Promise<void>;
}

export interface ThreadTask {
  /** Claimed. There are several for a batch. A policy goes as its text, from which the thread gets its own object for it. */
  readonly rows: readonly (Omit<Row, 'policy'> & { readonly policy: string })[];
  readonly port: MessagePort;
}

export type FromThread =
  | { readonly kind: 'started' }
  | { readonly kind: 'log'; readonly level: LogLevel; readonly fields: object; readonly message: string }
  | { readonly kind: 'keep log'; readonly line: LogLine }
  /** The value is encoded. */
  | { readonly kind: 'progress'; readonly value: string }
  /** The ending of an item of a batch, which stands even if the thread is ended later. */
  | { readonly kind: 'settled'; readonly id: string; readonly ending: Ending }
  /** How many steps with an undo, and calls, are being stored. */
  | { readonly kind: 'held'; readonly count: number }
  /** `isVerdict` tells a call of `retry()` from an error. */
  | { readonly kind: 'ended'; readonly endings: readonly Ending[]; readonly isVerdict: boolean };

/** An abort, or word that the worker is shutting down. */
export type ToThread = { readonly code: ErrorCode; readonly message: string } | 'stopping';
