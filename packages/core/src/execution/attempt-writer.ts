import { performance } from '../base/async/node-timers.ts';
import { OperantError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { canceledError, type Fence } from '../commit/fence.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Retries } from '../commit/retries.ts';
import type { Decide } from '../commit/row-update.ts';
import type { Row, StoredLog } from '../model/row.ts';
import { annotate, appendLogs, isSameRun, touch } from '../model/transitions.ts';
import type { RowWrite, Transaction } from '../ports/store.ts';
import { updateRow } from '../ports/writes.ts';

/** Log lines wait this long for another write to carry them. */
const SAVE_LOGS_MS = 1000;

/** What the writer needs of its attempt. */
export interface WritingAttempt {
  /** The row as it was last seen. */
  readonly row: Row;
  /** Set once the attempt has been canceled, timed out or taken back. */
  readonly revoked: OperantError | undefined;
  /** Whether its ending is in the store. */
  readonly isRecorded: boolean;
  /** Called when the store shows that the claim is gone. */
  lose(row: Row | undefined): void;
  see(row: Row): void;
  onProgress(row: Row): void;
}

export function lostClaimError(row: Row | undefined): OperantError {
  return row?.state === 'canceled' || row?.features?.isCanceling
    ? canceledError()
    : new OperantError('INTERRUPTED', 'This process no longer holds the claim on the operation.');
}

/**
 * What an attempt writes while it runs: progress, log lines, steps, and its calls of `this.app`. Each write applies only
 * while the attempt holds its claim. They all rewrite its row, so they are made one after another. Most runs never need a writer.
 */
export class AttemptWriter implements Fence {
  #lines: readonly StoredLog[] = [];
  /** When the oldest line that is not stored yet was logged, by the monotonic clock. */
  #unsavedSince = Infinity;
  #progress: string | undefined;
  #saving: Promise<void> | undefined;

  /** `lastWrite` is the attempt's ending, if that is under way already. */
  constructor(
    private readonly attempt: WritingAttempt,
    private readonly store: StoreGateway,
    private readonly retries: Retries,
    private lastWrite: Promise<unknown> = Promise.resolve(),
  ) {}

  get operationId(): string {
    return this.attempt.row.id;
  }

  serially<T>(write: () => Promise<T>): Promise<T> {
    const result = this.lastWrite.then(write, write);
    this.lastWrite = result;
    return result;
  }

  /** Resolves to the row written, or to undefined if the claim was lost or `decide` declined. */
  update(decide: Decide): Promise<Row | undefined> {
    const { attempt, store, retries } = this;
    const whileHeld: Decide = (row, tried) => (isSameRun(row, attempt.row) ? decide(row, tried) : undefined);
    return this.serially(async () => {
      const written = await store.update(attempt.row, whileHeld, retries);
      if (written) attempt.see(written);
      return written;
    });
  }

  /** Values that come faster than the store takes them are skipped. The last one is always stored. */
  saveProgress(progress: string): Promise<void> {
    this.#progress = progress;
    this.#saving ??= this.#save();
    return this.#saving;
  }

  log(log: StoredLog): void {
    this.#lines = [...this.#lines, { ...log, line: (this.#lines.at(-1)?.line ?? 0) + 1 }].slice(-LIMITS.logsKept);
    this.#unsavedSince = Math.min(this.#unsavedSince, performance.now());
  }

  saveLogsIfDue(now: number): void {
    if (now - this.#unsavedSince >= SAVE_LOGS_MS) this.#saving ??= this.#save();
  }

  /** The row with those of this attempt's log lines that it does not have yet. */
  withLogs(row: Row): Row {
    const attempt = this.#lines[0]?.attempt;
    const stored = row.logs.findLast((log) => log.attempt === attempt)?.line ?? 0;
    const unstored = this.#lines.filter(({ line = 0 }) => line > stored);
    return unstored.length > 0 ? appendLogs(row, unstored) : row;
  }

  /** Writes the ending after the last progress. If the claim is lost, the log lines are stored without it. */
  async finish(writeEnding: () => Promise<Row | undefined>): Promise<Row | undefined> {
    await this.#saving;
    const ended = await this.serially(writeEnding);
    const { row } = this.attempt;
    const addLogs = (found: Row): Row | undefined =>
      found.position === row.position ? touch(this.withLogs(found)) : undefined;
    if (!ended && this.#lines.length > 0) await this.store.update(row, addLogs, this.retries);
    return ended;
  }

  commit(transaction: Transaction): Promise<boolean> {
    return this.serially(() => this.#commitWhileHeld(transaction));
  }

  check(): Promise<void> {
    return this.serially(async () => {
      if (!this.attempt.revoked && !this.attempt.isRecorded) await this.refresh();
      if (this.attempt.revoked) throw this.attempt.revoked;
    });
  }

  /** The proof of the claim is a write of the attempt's own row, on the token with which it was last seen running. */
  async #commitWhileHeld(transaction: Transaction): Promise<boolean> {
    const { attempt, store } = this;
    const own = transaction.find(
      (write): write is RowWrite => write.kind === undefined && write.key === attempt.row.id,
    );
    for (;;) {
      if (attempt.revoked) throw attempt.revoked;
      // A call that was not awaited may outlive an attempt that ended in good order.
      if (attempt.isRecorded) return store.commitAsIs(transaction);
      const { row } = attempt;
      // A transaction that writes the attempt's own row, as canceling itself does, carries the proof already.
      if (own) {
        if (isSameRun(own.before, row) && (await store.commitAsIs(transaction))) return true;
      } else {
        const touched = touch(row);
        if (await store.commitAsIs([...transaction, updateRow(row, touched)])) {
          attempt.see(touched);
          return true;
        }
      }
      await this.refresh();
      if (!attempt.revoked && (own || attempt.row.token === row.token)) return false;
    }
  }

  async refresh(): Promise<void> {
    const row = await this.store.readOne(this.attempt.row.id);
    if (isSameRun(row, this.attempt.row)) this.attempt.see(row);
    else this.attempt.lose(row);
  }

  async #save(): Promise<void> {
    do {
      const progress = this.#progress;
      this.#progress = undefined;
      this.#unsavedSince = Infinity;
      const note = (row: Row): Row => annotate(this.withLogs(row), progress === undefined ? {} : { progress });
      // It rejects only once the process has given up on the store, which the ending reports.
      const noted = await this.update(note).catch(() => undefined);
      if (noted && progress !== undefined) this.attempt.onProgress(noted);
    } while (this.#progress !== undefined);
    this.#saving = undefined;
  }
}
