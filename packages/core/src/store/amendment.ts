import type { Row } from '../state/row.ts';
import { withConsequences } from '../ties/consequences.ts';
import type { Access } from './access.ts';
import type { Group } from './contract.ts';
import { type Commit, isLocked } from './locks.ts';
import { type Persistence, pauseOrThrow, persistently } from './persistence.ts';
import { updateRow } from './writes.ts';

/**
 * Gives the row that should follow, or a group that begins with its write, or undefined to leave it as it is.
 *
 * After a lost race, `tried` is the row that was to be written. That write may have applied after all: if its reply was
 * lost and another process then changed the row, its token is gone, and only the row's contents show it.
 */
export type Decide = (row: Row, tried?: Row) => Row | Group | undefined;

/** One call of `StoreClient.amend`. Every claim and ending is one, so it is an object and not a chain of promises. */
export class Amendment implements Commit {
  input: Group = [];
  isImpatient = false;

  constructor(
    private readonly access: Access,
    private readonly decide: Decide,
    private readonly persistence: Persistence | undefined,
    private readonly done: (written: Row | undefined) => void,
    private readonly fail: (error: unknown) => void,
  ) {}

  tryOn(row: Row | undefined, tried?: Row): void {
    const next = row && this.decide(row, tried);
    if (row && next) {
      this.input = withConsequences('id' in next ? [updateRow(row, next)] : next);
      this.access.submit(this);
    } else this.done(undefined);
  }

  resolve(won: boolean): void {
    const written = this.input[0]?.after as Row;
    if (won) this.done(written);
    else
      persistently(this.persistence, () => this.access.readOne(written.id))
        .then((row) => this.tryOn(row, written))
        .catch(this.fail);
  }

  /** The same write goes again, token and all. */
  reject(error: unknown): void {
    if (this.isImpatient && isLocked(error)) this.fail(error);
    else pauseOrThrow(error, this.persistence).then(() => this.access.submit(this), this.fail);
  }
}
