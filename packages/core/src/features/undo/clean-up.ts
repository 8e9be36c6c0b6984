import { defined, OperantError, show } from '../../base/errors.ts';
import { clip } from '../../base/values/text.ts';
import { describeThrown, errorFrom } from '../../base/values/thrown.ts';
import { withRetries } from '../../commit/retries.ts';
import { Verdict } from '../../execution/operation-context.ts';
import type { Instance, RunHandle, UserCode } from '../../execution/run-handle.ts';
import { cleanupTries } from '../../model/cleanup.ts';
import type { Cleanup } from '../../model/feature-state.ts';
import { revise } from '../../model/next-row.ts';
import type { Row } from '../../model/row.ts';
import { idIn } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import { unfinishedChildOf } from '../children/index.ts';
import type { JournalEvent } from '../steps/index.ts';
import { doneSteps, FRAMES, isWithin, never, type Replay, roundOf, type Steps } from '../steps/index.ts';
import { suspend } from '../waits/index.ts';
import { findUndos } from './find-undos.ts';

/** What a cleanup works with. */
export interface CleanupParts {
  /** Its purpose is `undo`. */
  readonly replay: Replay;
  readonly steps: Steps;
  /** Called before `onFailure`, whose own steps and waits must not be taken for those of the replay. */
  beforeOnFailure(instance: Instance): void;
}

/** One attempt of a cleanup: it waits for canceled children, does the undos that are left, newest first, and calls `onFailure`. */
export async function cleanUp(
  parts: CleanupParts,
  inMiddleware: (work: (code: UserCode) => unknown) => unknown,
): Promise<void> {
  const { replay } = parts;
  const { run, journal } = replay;
  await journal.load();
  if (run.row.failures >= cleanupTries(run.row)) await giveUp(replay);
  const { outcome, skipsOnFailure } = cleanupOf(run.row);

  const child =
    outcome === 'canceled' &&
    run.row.features?.children &&
    (await withRetries(run.retries, () => unfinishedChildOf(run.store, run.row)));
  if (child) {
    // A wait for one child needs no list from the journal, and so no name of a call.
    suspend(run, [{ subject: `its child ${idIn(child)} to end first`, children: { name: '', left: 1, last: child } }]);
    return never();
  }

  const steps = stepsToUndo(replay);
  const callsOnFailure = outcome === 'failed' && run.hasOnFailure && !skipsOnFailure;
  if (steps.length === 0 && !callsOnFailure) return;
  // Middleware may swallow an error or skip `next()`, and must not make the cleanup look done.
  let outstanding: unknown = new OperantError('INVALID_CONFIG', 'Middleware did not call next().');
  await inMiddleware(async (code) => {
    try {
      if (steps.length > 0) await undoAll(parts, steps, code);
      if (callsOnFailure) await callOnFailure(parts, code);
      outstanding = undefined;
    } catch (error) {
      outstanding = error;
      throw error;
    }
  });
  if (outstanding) throw outstanding;
}

/** Newest first, and without those that were given up. */
function stepsToUndo({ journal, run }: Replay): JournalEvent<'step'>[] {
  const isGivenUp = (name: string): boolean => journal.last('undo given up', name)?.details.round === roundOf(run.row);
  return doneSteps(journal.events)
    .filter(({ name, details }) => details.hasUndo && !isGivenUp(name))
    .reverse();
}

async function undoAll(
  { replay, steps }: CleanupParts,
  toUndo: readonly JournalEvent<'step'>[],
  code: UserCode,
): Promise<void> {
  const { run, journal } = replay;
  // What the replayed `run()` decides belongs to the attempts before the cleanup.
  run.ignoresVerdicts = (): boolean => !isWithin('operantCleanup');
  const { undos, thrown } = await findUndos(
    replay,
    steps,
    toUndo.map(({ name }) => name),
    code,
  );
  for (const step of toUndo) {
    const { name } = step;
    const undo = undos.get(name);
    if (!undo) {
      const cause =
        thrown && !(thrown.error instanceof Verdict)
          ? `threw before it came to that step: ${describeThrown(thrown.error).message}`
          : 'no longer comes to that step with an undo. Was it renamed or removed, or was a wait or a check put before it?';
      throw new OperantError('INVALID_CLASS', `The undo of ${show(name)} was not found, because run() ${cause}`);
    }
    const result = await replay.answerOf(step).result();
    replay.checkNotOver(name);
    const startedAt = run.store.clock.now();
    await reporting(run, `The undo of ${show(name)}`, () => undo(result));
    await journal.add({ name, details: { kind: 'undone', startedAt, round: roundOf(run.row) } }, (row) =>
      nextTask(row, {}),
    );
  }
}

async function callOnFailure({ replay, beforeOnFailure }: CleanupParts, code: UserCode): Promise<void> {
  const { store, row, retries } = replay.run;
  const last = (await withRetries(retries, () => store.readOne(row.id)))?.errors.at(-1);
  replay.checkNotOver('onFailure');
  await reporting(replay.run, 'onFailure()', () => {
    const instance = code.build();
    beforeOnFailure(instance);
    return instance.onFailure?.(errorFrom(last), code.item);
  });
}

/** The record has only the message of a task's error, so the log gets the stack. */
async function reporting(run: RunHandle, task: string, work: () => unknown): Promise<void> {
  try {
    await FRAMES.operantCleanup(work);
  } catch (cause) {
    if (run.verdict) throw cause;
    run.logger.error(`${task} threw.`, cause);
    throw new Error(`${task} threw: ${describeThrown(cause).message}`, { cause });
  }
}

/** For the present task, whose tries are spent. The others still get their turn. */
async function giveUp(replay: Replay): Promise<void> {
  const { run, journal } = replay;
  const [step] = stepsToUndo(replay);
  const { error = '', givenUp: earlier } = cleanupOf(run.row);
  const sentence = `${step ? `The undo of ${show(step.name)}` : 'onFailure()'} was given up. ${error}`;
  const givenUp = clip(earlier ? `${earlier} ${sentence}` : sentence);
  run.logger.error(sentence);
  if (!step) await run.update((row) => nextTask(row, { givenUp, skipsOnFailure: true }));
  else
    await journal.add(
      { name: step.name, value: JSON.stringify(error), details: { kind: 'undo given up', round: roundOf(run.row) } },
      (row) => nextTask(row, { givenUp }),
    );
}

/** Each task has all the tries. */
function nextTask(row: Row, changes: Partial<Cleanup>): Row {
  return revise(withFeatureState(row, { cleanup: { ...cleanupOf(row), error: undefined, ...changes } }), {
    failures: 0,
    crashes: 0,
  });
}

function cleanupOf({ features }: Row): Cleanup {
  return defined(features?.cleanup);
}
