import { describeThrown } from '../base/values/thrown.ts';
import type { Output } from '../definition/operation-class.ts';
import type { RetryOptions } from '../model/endings.ts';
import { finishedWith, retryEnding } from '../model/endings.ts';
import type { OperationContext } from './operation-context.ts';

/** One operation of a batch. The first of `finish`, `retry` and `fail` that is called stands, whatever `run()` then does. */
export interface BatchItem<P = unknown, Result = unknown> {
  /** The same on every attempt, so it serves as an idempotency key. */
  readonly id: string;
  readonly payload: Output<P>;
  /** Counts its starts, from 1. */
  readonly attempt: number;
  /** Whether it fails for good if this try fails. */
  readonly isLastTry: boolean;
  finish(result?: Result): void;
  /** Costs it a try. It comes again in a later batch. */
  retry(options?: RetryOptions): void;
  /** Fails it with no retry. */
  fail(error?: unknown): void;
}

/** Its methods note the item's ending, which is stored when the batch ends. */
export class RunItem implements BatchItem {
  readonly id: string;
  readonly attempt: number;
  readonly #run: OperationContext;

  constructor(
    run: OperationContext,
    readonly payload: unknown,
  ) {
    this.id = run.row.id;
    this.attempt = run.attempt;
    this.#run = run;
  }

  get isLastTry(): boolean {
    return this.#run.isLastTry;
  }

  finish(result?: unknown): void {
    this.#run.settle(finishedWith(result));
  }

  retry(options: RetryOptions = {}): void {
    this.#run.settle(retryEnding(options));
    this.#run.cause ??= options.error;
  }

  fail(error: unknown = 'fail() was called.'): void {
    this.#run.settle({ kind: 'failed', error: describeThrown(error) });
    this.#run.cause ??= error;
  }
}
