import { defined, OperantError, show } from '../../../base/errors.ts';
import { clip } from '../../../base/values/text.ts';
import { errorFrom } from '../../../base/values/thrown.ts';
import { withRetries } from '../../../commit/retries.ts';
import type { Instance, UserCode } from '../../../execution/run-handle.ts';
import { cleanupTries, nextCleanupTask } from '../../../model/cleanup.ts';
import type { Cleanup } from '../../../model/feature-state.ts';
import type { Row } from '../../../model/row.ts';
import { endingAs } from '../../../model/row.ts';
import { withFeatureState } from '../../../model/transitions.ts';
import { cancelOwnChildren, seriesOf, unfinishedDescendantOf } from '../children/descendants.ts';
import type { JournalEntry } from '../journal/entry.ts';
import { roundOf } from '../journal/events.ts';
import { replayInertly } from '../replay/inert.ts';
import type { Replay } from '../replay/replay.ts';
import { inScope } from '../replay/scope.ts';
import { GO_ON, waitForEndOf, waitingFor, waitingForCode } from '../replay/suspend.ts';
import { reporting } from '../steps/undoable-task.ts';
import { noteRewind } from './rewind.ts';

/** What a cleanup works with. */
export interface CleanupParts {
  /** Its purpose is `undo`. */
  readonly replay: Replay;
  /** Called before `onFailure`, whose own steps and waits must not be taken for those of the replay. */
  beforeOnFailure(instance: Instance): void;
}

/** One attempt of a cleanup: it stops the descendants, does the undos that are left, newest first, and calls `onFailure`. */
export async function cleanUp(
  parts: CleanupParts,
  inMiddleware: (work: (code: UserCode) => unknown) => unknown,
): Promise<void> {
  const { replay } = parts;
  const { run, journal } = replay;
  await journal.load();
  if (run.row.failures >= cleanupTries(run.row)) await giveUp(replay, cleanupOf(run.row).error ?? '');
  const other = await withRetries(run.retries, () => stopDescendants(replay));
  if (other) {
    run.verdict ??= waitingFor(run, [waitForEndOf(other)]);
    return;
  }

  if (cleanupOf(run.row).isByHand) return noteAllUndone(replay);
  const { outcome, skipsOnFailure, rewindTo, keepsJournal } = cleanupOf(run.row);
  const callsOnFailure = outcome === 'failed' && run.hasOnFailure && !skipsOnFailure;
  if (toUndo(replay).length > 0 || callsOnFailure) {
    // Middleware may swallow an error or skip `next()`, and must not make the cleanup look done.
    let outstanding: unknown = new OperantError('INVALID_CONFIG', 'Middleware did not call next().');
    await inMiddleware(async (code) => {
      try {
        if (toUndo(replay).length > 0) await undoAll(replay, code);
        if (callsOnFailure && !run.verdict) await callOnFailure(parts, code);
        outstanding = undefined;
      } catch (error) {
        outstanding = error;
        throw error;
      }
    });
    if (outstanding) throw outstanding;
  }
  if (rewindTo !== undefined && !keepsJournal && !run.verdict && !cleanupOf(run.row).givenUp)
    await noteRewind(journal, rewindTo);
}

/** Newest first, and without those that were given up. */
function toUndo({ journal, run }: Replay): JournalEntry[] {
  const { rewindTo = 0 } = cleanupOf(run.row);
  return journal.history.owed.filter(({ index, givenUpIn }) => index >= rewindTo && givenUpIn !== roundOf(run.row));
}

/** Nothing is undone while a descendant could still build on it. Resolves to an operation that must end first, if there is one. */
async function stopDescendants(replay: Replay): Promise<Row | undefined> {
  const { run, journal } = replay;
  const { rewindTo, outcome } = cleanupOf(run.row);
  const owed = toUndo(replay);
  if (!run.row.features?.children || (owed.length === 0 && rewindTo === undefined)) return undefined;
  const isRewound = ({ type, index, opening }: JournalEntry): boolean =>
    type === 'call' && !!opening && index >= (rewindTo ?? 0);
  const calls = rewindTo === undefined ? undefined : journal.history.entriesOfRun.filter(isRewound).map(seriesOf);

  let other = await unfinishedDescendantOf(run.store, run.row, calls);
  if (other && !endingAs(other)) {
    const cause = rewindTo === undefined ? (outcome === 'failed' ? 'has failed' : 'was canceled') : 'was rewound';
    await cancelOwnChildren(run, calls, `Its parent ${run.row.id} ${cause}.`);
    other = await unfinishedDescendantOf(run.store, run.row, calls);
  }
  return other;
}

/**
 * An undo is a function within `run()`, so `run()` is replayed to find it. The replay gets the answers that follow too, so
 * that an undo sees the variables as the run had left them. An undo that is not found waits for code that has it.
 */
async function undoAll(replay: Replay, code: UserCode): Promise<void> {
  const { run, undoables } = replay;
  const owed = toUndo(replay);
  const hasFoundAll = (): boolean => undoables.size >= owed.length && owed.every((entry) => undoables.has(entry));
  const stopsEarly = !!cleanupOf(run.row).stopsAtLastUndo || run.row.crashes > 0;
  const stuckAt = (await replayInertly(replay, code, hasFoundAll, stopsEarly)) ?? 'stopped';
  const { mismatch } = replay;
  const isFound = (entry: JournalEntry): boolean => undoables.has(entry) && mismatch?.entry !== undoables.get(entry);
  const missing = owed.filter((entry) => !isFound(entry) && !entry.isWaived);
  replay.stop(missing.length > 0);
  if (missing.length === 0 && run.row.features?.diverged)
    await run.update((row) => withFeatureState(row, { diverged: undefined }));

  for (const entry of owed) {
    if (!run.isRunning) throw replay.whyOver(entry.name);
    if (entry === missing[0]) {
      const problem =
        mismatch?.problem ??
        `run() ${stuckAt} before it came to the undo of ${missing
          .map(({ name }) => show(name))
          .slice(0, 3)
          .join(', ')}.`;
      run.verdict ??= waitingForCode(run, { entry, problem: problem + replay.unmet.advice });
    } else if (run.isStopping) run.verdict ??= GO_ON;
    if (run.verdict) return;
    if (isFound(entry)) await undoables.get(entry)?.undo();
    else await giveUp(replay, `The code no longer has it: run() ${stuckAt} first.`);
  }
}

async function noteAllUndone({ run, journal }: Replay): Promise<void> {
  const details = { kind: 'undone', startedAt: run.store.clock.now(), round: roundOf(run.row) } as const;
  for (const { name, type } of journal.history.owed) {
    await journal.add({ name, details: { ...details, of: type } }).stored;
    run.logger.info(`A person has undone ${show(name)} by hand.`);
  }
}

async function callOnFailure({ replay, beforeOnFailure }: CleanupParts, code: UserCode): Promise<void> {
  const { run } = replay;
  const last = (await withRetries(run.retries, () => run.store.readOne(run.row.id)))?.errors.at(-1);
  if (replay.isOver) throw replay.whyOver('onFailure');
  await reporting(run, 'onFailure()', () =>
    inScope({ run, kind: 'onFailure' }, () => {
      const instance = code.build();
      beforeOnFailure(instance);
      return instance.onFailure?.(errorFrom(last), code.item);
    }),
  );
}

/** For the present task. The others still get their turn. */
async function giveUp(replay: Replay, error: string): Promise<void> {
  const { run, journal } = replay;
  const [entry] = toUndo(replay);
  const { givenUp: earlier } = cleanupOf(run.row);
  const sentence = `${entry ? `The undo of ${show(entry.name)}` : 'onFailure()'} was given up. ${error}`;
  const givenUp = clip(earlier ? `${earlier} ${sentence}` : sentence);
  run.logger.error(sentence);
  if (!entry) return void (await run.update((row) => nextCleanupTask(row, { givenUp, skipsOnFailure: true })));
  const details = { kind: 'undo given up', of: entry.type, round: roundOf(run.row) } as const;
  await journal.add({ name: entry.name, value: JSON.stringify(error), details }, (row) =>
    nextCleanupTask(row, { givenUp }),
  ).stored;
}

function cleanupOf({ features }: Row): Cleanup {
  return defined(features?.cleanup);
}
