/** Rule 3, a step with an undo, once begun, is completed and undone: the part that steps and calls share. */

import { OperantError, show } from '../../../base/errors.ts';
import { describeThrown } from '../../../base/values/thrown.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import { nextCleanupTask } from '../../../model/cleanup.ts';
import type { EventDetails } from '../journal/events.ts';
import { roundOf } from '../journal/events.ts';
import type { Undoable } from '../replay/request.ts';
import { inScope } from '../replay/scope.ts';
import { Task } from '../replay/task.ts';
import type { WorkIdentity } from './idempotency-key.ts';
import { idempotencyKeyOf } from './idempotency-key.ts';
import type { Undo } from './options.ts';

export abstract class UndoableTask extends Task implements Undoable {
  protected abstract readonly undoFunction: Undo | undefined;
  /** Resolves when the work that `begin` has started is over, and stored. */
  protected underWay: Promise<unknown> | undefined;

  /** The result to undo, or undefined if there turns out to be nothing to undo, which it has then noted. */
  protected abstract complete(): Promise<{ result: unknown } | undefined>;
  /** Stops what a loser of a race has going on. */
  protected abstract stop(): Promise<void>;

  /** One that lost a native race before it was begun never is. */
  override get isUnfinished(): boolean {
    return super.isUnfinished && (this.isWanted || !!(this.underWay ?? this.entry?.isInEffect));
  }

  async undo(): Promise<void> {
    const { run, name, undoFunction } = this;
    const completed = await this.complete();
    if (!completed) return;
    if (!run.isRunning) throw this.replay.whyOver(name);
    const startedAt = run.store.clock.now();
    const context = { idempotencyKey: idempotencyKeyOf(this.identity, 'undo'), signal: run.signal };
    await reporting(run, `The undo of ${show(name)}`, () =>
      inScope({ run, kind: 'undo' }, () => undoFunction?.(completed.result, context)),
    );
    await this.noteUndoOver({ kind: 'undone', startedAt, round: roundOf(run.row) });
  }

  /** An undo that throws costs the operation a try, and the next replay closes the loser again. */
  override close(): void {
    const { replay, run } = this;
    if (this.isClosed) return;
    this.refuseFurtherUse();
    if (replay.isInert) return;
    const closeAndUndo = async (): Promise<void> => {
      await this.stop();
      if (this.undoFunction && this.entry?.owedAt !== undefined && run.isRunning) await this.undo();
    };
    const closing = closeAndUndo().catch((error: unknown) => replay.failTry(error));
    run.endAfter(replay.track(replay.closing.add(closing)));
  }

  protected get identity(): WorkIdentity {
    const { run, key, name, entry, journal } = this;
    return {
      row: run.row,
      key,
      name,
      rewinds: entry?.rewinds ?? journal.history.rewinds,
      renewals: entry?.renewals ?? 0,
    };
  }

  /** Lets the cleanup find the undo. */
  protected offerUndo(): void {
    if (this.replay.isInert && this.undoFunction && this.entry) this.replay.undoables.set(this.entry, this);
  }

  /** For an undo that no further try could do. It is given up at once. */
  protected cannotUndo(message: string): never {
    const error = new OperantError('WRONG_STATE', message);
    this.run.verdict ??= { kind: 'failed', error: describeThrown(error) };
    throw error;
  }

  /** In a cleanup, the next undo has all its tries. */
  protected noteUndoOver(details: EventDetails): Promise<void> {
    return this.note(details, undefined, (row) => (row.features?.cleanup ? nextCleanupTask(row) : row)).stored;
  }
}

/** The record has only the message of such an error, so the log gets the stack. */
export async function reporting<T>(run: RunHandle, task: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    if (run.verdict) throw cause;
    run.logger.error(`${task} threw.`, cause);
    throw new Error(`${task} threw: ${describeThrown(cause).message}`, { cause });
  }
}
