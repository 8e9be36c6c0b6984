import type { RunHandle, UserCode } from '../../execution/run-handle.ts';
import type { JournalEntry } from './journal/entry.ts';
import { replayInertly } from './replay/inert.ts';
import type { Replay } from './replay/replay.ts';
import type { Divergence } from './replay/unmet.ts';
import type { Workflow } from './workflow.ts';

/** What a deploy of the present code would do to one operation. */
export interface ReplayReport {
  readonly divergence: Divergence | undefined;
  /** The steps and calls whose undos the code no longer comes to. */
  readonly lostUndos: readonly JournalEntry[];
}

/** For `doctor --replay`. The run must be one that writes nothing. */
export async function checkReplay(run: RunHandle, code: UserCode): Promise<ReplayReport> {
  const replay: Replay = (run.workflow as Workflow).replay;
  await replay.journal.load();
  const lostUndos = (): JournalEntry[] => replay.journal.history.owed.filter((entry) => !replay.undoables.has(entry));
  // A cleanup needs only its undos.
  const isCleanup = !!run.row.features?.cleanup;
  const hasFoundAll = (): boolean => (isCleanup || replay.unmet.required.size === 0) && lostUndos().length === 0;
  const stuckAt = hasFoundAll() ? undefined : await replayInertly(replay, code, hasFoundAll, true);
  replay.stop();
  if (!isCleanup && !replay.mismatch && replay.isRedoing) return { divergence: undefined, lostUndos: [] };
  const divergence = replay.mismatch ?? (stuckAt && !isCleanup ? replay.unmet.divergence(stuckAt) : undefined);
  return { divergence, lostUndos: lostUndos() };
}
