import type { Eventual } from '../base/async/eventual.ts';
import type { OperationLogger } from '../base/logger.ts';
import type { Events } from '../commit/events.ts';
import type { Fence } from '../commit/fence.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Retries } from '../commit/retries.ts';
import type { Decide } from '../commit/row-update.ts';
import type { Definition } from '../definition/definition.ts';
import type { Ending } from '../model/endings.ts';
import type { Row } from '../model/row.ts';

/** Work that hangs must not keep an attempt from its ending for longer than this. */
export const UNFINISHED_WORK_MS = 30_000;

/** What a feature that adds a method to `Operation` can do with the attempt that calls it. */
export interface RunHandle {
  /** The operation as it was last seen. */
  readonly row: Row;
  readonly definition: Definition;
  readonly store: StoreGateway;
  readonly events: Events;
  /** For reads, which should go on through an outage for as long as the worker does. */
  readonly retries: Retries;
  /** False once the attempt has been canceled, timed out or taken back, or has ended. */
  readonly isRunning: boolean;
  /** True once its worker is shutting down, and would have it end at the next point at which nothing is lost. */
  readonly isStopping: boolean;
  verdict: Ending | undefined;
  /** What was thrown, for a caller in this process. */
  cause: unknown;
  /** While this gives true, `postpone()`, `retry()`, `cancel()` and `fail()` only throw. */
  ignoresVerdicts: (() => boolean) | undefined;
  /** Time that does not count towards its timeout. */
  excusedMs: number;
  readonly isLastTry: boolean;
  readonly signal: AbortSignal;
  readonly logger: OperationLogger;
  readonly hasOnFailure: boolean;
  /** For writes that must apply only while the attempt holds its claim. */
  readonly fence: Fence;
  readonly workflow: RunWorkflow;
  /** Reads the row again, and aborts the attempt if it has been canceled or taken back. */
  refresh(): Promise<void>;
  /** Changes the operation's row while the attempt holds its claim. Resolves to undefined if nothing was written. */
  update(decide: Decide): Promise<Row | undefined>;
  /** If the attempt ends in a way that lets it run again, it first waits for this work, so that its writes still apply. */
  endAfter(work: Promise<unknown>): void;
  /** For work whose writes must not be lost: even an attempt that has returned, timed out or was canceled waits for it. */
  holdEnding(work: Promise<unknown>): void;
  /** Ends the attempt while `run()` is still awaiting something. */
  suspend(ending: Ending): void;
  progress(value: unknown): Promise<void>;
  fail(error: unknown): never;
  /** Notes a verdict, and throws in order to leave `run()`. */
  decide(ending: Ending): never;
  /** The ending for an error. */
  threw(error: unknown): Ending;
}

/** A run's steps, waits, children and undos, as far as the pipeline needs to know of them. */
export interface RunWorkflow {
  /** Called when `run()` has returned or thrown, which may be after its attempt was suspended. */
  onSettled(thrown?: { readonly error: unknown }): void;
  /** Gives the ending that the attempt is to have, in the place of the one that the user's code gave it. */
  review(ending: Ending): Eventual<Ending>;
  /** Is performed in the place of `run()`, while the operation has a cleanup. */
  cleanUp(inMiddleware: (work: (code: UserCode) => unknown) => unknown): Promise<void>;
}

export interface UserCode {
  /** Builds the class, and calls `load()` and `run()`. */
  run(): unknown;
  build(): Instance;
  /** For a class of batches, the one item that the attempt is for. */
  readonly item: unknown;
}

/** An instance of a user's class. */
export interface Instance {
  run(loaded?: unknown): unknown;
  load?: () => unknown;
  queue?: () => unknown;
  onFailure?: (error: Error, item?: unknown) => unknown;
}
