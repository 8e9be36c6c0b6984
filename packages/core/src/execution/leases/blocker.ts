/**
 * Tells which run is blocking the event loop. This is the main thread's side, and `pulse.ts` has the other.
 *
 * Until `run()` first awaits, its id stands in shared memory. After that, the heartbeat thread has the inspector
 * interrupt the main thread and call `findBlocker`, which looks for the run on the asynchronous stack. That costs a run
 * nothing until a block happens. It finds nothing in a callback, and gets no answer during a native call.
 */

import { performance } from '../../base/async/node-timers.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Row } from '../../model/row.ts';
import { type Blocker, FIND_BLOCKER } from './pulse.ts';

export interface PossibleBlocker {
  readonly row: Row;
  /** Functions of its own that are on the asynchronous stack whenever its code runs. */
  frames: (() => unknown)[] | undefined;
  /** When the run was last found to be the blocker, by the monotonic clock. */
  seenBlockingAt: number;
}

/** Shared memory that names the run being called: the length of its id, its attempt, and the id's characters. */
export const CALLING: Int32Array = new Int32Array(new SharedArrayBuffer(4 * (2 + LIMITS.nameLength)));

/** When the heartbeat thread last asked, and when a run was last found, by the monotonic clock. */
export const blockerChecks: { askedAt: number; foundAt: number } = { askedAt: -Infinity, foundAt: -Infinity };

const watched = new Set<{ readonly all: readonly PossibleBlocker[] }>();
let calling: PossibleBlocker | undefined;

/** Makes `findBlocker` look among these runs. Returns a way to stop. */
export function watchForBlocker(runs: { readonly all: readonly PossibleBlocker[] }): () => void {
  Object.defineProperty(globalThis, Symbol.for(FIND_BLOCKER), { value: findBlocker, configurable: true });
  watched.add(runs);
  return () => watched.delete(runs);
}

export function markCalling(run: PossibleBlocker | undefined): void {
  calling = run;
  const id = run?.row.id ?? '';
  for (let i = 0; i < id.length; i++) CALLING[2 + i] = id.charCodeAt(i);
  CALLING[1] = run?.row.attempts ?? 0;
  CALLING[0] = id.length;
}

/** Awaits `work` in a function of the run's own, by which the run can be found on the asynchronous stack. */
export function inFrameOf(run: PossibleBlocker, work: () => unknown): Promise<unknown> {
  const frame = async (): Promise<unknown> => await work();
  run.frames = run.frames ? [...run.frames, frame] : [frame];
  return frame();
}

function findBlocker(): Blocker | undefined {
  blockerChecks.askedAt = performance.now();
  const run = calling ?? findOnStack([...watched].flatMap(({ all }) => all));
  if (!run) return undefined;
  run.seenBlockingAt = blockerChecks.foundAt = blockerChecks.askedAt;
  return { id: run.row.id, attempt: run.row.attempts };
}

/** A stack shows only the names of functions, so each run's frames get its number as their name for a moment. */
function findOnStack(runs: readonly PossibleBlocker[]): PossibleBlocker | undefined {
  const rename = (nameOf: (index: number) => string): void => {
    for (const [index, { frames = [] }] of runs.entries())
      for (const frame of frames) Object.defineProperty(frame, 'name', { value: nameOf(index) });
  };
  const { stackTraceLimit, prepareStackTrace } = Error;
  try {
    rename((index) => `operantRun${index}`);
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (_, sites): string => sites.map((site) => site.getFunctionName()).join('\n');
    return runs[Number(/^operantRun(\d+)$/m.exec(String(new Error().stack))?.[1])];
  } finally {
    Object.assign(Error, { stackTraceLimit, prepareStackTrace });
    rename(() => 'frame');
  }
}
