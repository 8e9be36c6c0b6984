import { defined, hasCode, type OperantError } from '../base/errors.ts';
import type { Row } from '../model/row.ts';
import type { Transaction, Write } from '../ports/store.ts';
import { updateRow } from '../ports/writes.ts';
import type { BatchedAccess } from './access.ts';
import { type Commit, isLocked } from './locks.ts';
import { pauseOrThrow, type Retries, withRetries } from './retries.ts';

/**
 * Gives the row that should follow, or that row with further writes to commit beside it, or undefined to leave it as it is.
 *
 * After a lost race, `tried` is the row that was to be written. That write may have applied after all: if its reply was
 * lost and another process then changed the row, its token is gone, and only the row's contents show it.
 *
 * If the server says that it will never take the write, `decide` is asked once more, with that `refusal`.
 */
export type Decide = (row: Row, tried?: Row, refusal?: OperantError) => Row | RowWithWrites | undefined;

export interface RowWithWrites {
  readonly row: Row;
  readonly writes: readonly Write[];
}

/** Is given the row that was written, or undefined if `decide` declined. Gives what the update resolves to. */
export type Conclude = (written: Row | undefined) => Row | undefined;

/**
 * The loop of decide, commit, read again after a lost race, and decide again. It is an object with callbacks, and not a
 * chain of promises, because every claim and every ending is one.
 */
export class RowUpdate implements Commit {
  input: Transaction = [];
  noWait = false;
  #row: Row | undefined;
  #tried: Row | undefined;
  #refusal: OperantError | undefined;

  constructor(
    private readonly access: BatchedAccess,
    private readonly decide: Decide,
    private readonly retries: Retries | undefined,
    private readonly conclude: Conclude | undefined,
    private readonly done: (result: Row | undefined) => void,
    private readonly fail: (error: unknown) => void,
  ) {}

  tryOn(row: Row | undefined): void {
    this.#row = row;
    const decision = row && this.decide(row, this.#tried, this.#refusal);
    if (row && decision) this.#write(row, decision);
    else this.#finish(undefined);
  }

  #write(row: Row, decision: Row | RowWithWrites): void {
    const hasWrites = 'writes' in decision;
    this.#tried = hasWrites ? decision.row : decision;
    const write = updateRow(row, this.#tried);
    this.input = this.access.hooks.withDerivedWrites(hasWrites ? [write, ...decision.writes] : [write]);
    this.access.submit(this);
  }

  resolve(won: boolean): void {
    if (won) this.#finish(this.#tried);
    else
      withRetries(this.retries, () => this.access.readOne(defined(this.#tried).id))
        .then((row) => this.tryOn(row))
        .catch(this.fail);
  }

  /** After an error the same write is sent again with the same token, so it cannot apply twice. */
  reject(error: unknown): void {
    if (this.noWait && isLocked(error)) this.fail(error);
    else if (!this.#refusal && hasCode(error, 'INVALID_ARGUMENT')) {
      this.#refusal = error;
      this.tryOn(this.#row);
    } else pauseOrThrow(error, this.retries).then(() => this.access.submit(this), this.fail);
  }

  #finish(written: Row | undefined): void {
    try {
      this.done(this.conclude ? this.conclude(written) : written);
    } catch (error) {
      this.fail(error);
    }
  }
}
