import { sleep } from '../../base/async/waiting.ts';
import type { UserCode } from '../../execution/run-handle.ts';
import type { Replay, Steps, Undo } from '../steps/index.ts';
import { lingerMs } from '../waits/index.ts';

/** How long a replay that can get no further is given, in case it awaits something of its own on another branch. */
const BLOCKED_MS = 200;

export interface FoundUndos {
  readonly undos: ReadonlyMap<string, Undo>;
  /** What `run()` threw before it had come to all of them. */
  readonly thrown: { readonly error: unknown } | undefined;
}

/**
 * An undo is a function within `run()`, so `run()` is replayed over the journal until it has come to these steps. It does
 * no step and begins no wait. The last of the steps is not answered, so the code that failed or crashed is not reached again.
 */
export async function findUndos(
  replay: Replay,
  steps: Steps,
  names: readonly string[],
  code: UserCode,
): Promise<FoundUndos> {
  const [missing, undos] = [new Set(names), new Map<string, Undo>()];
  const thrown = await new Promise<FoundUndos['thrown']>((resolve) => {
    steps.onUndo = (name, undo) => {
      undos.set(name, undo);
      if (!missing.delete(name) || missing.size > 0) return;
      replay.stop();
      resolve(undefined);
    };
    replay.idleListeners.push(async () => {
      if (!replay.isBlocked || missing.size === 0) return;
      const { given } = replay;
      await sleep(Math.max(BLOCKED_MS, lingerMs(replay.run.row, false)));
      if (replay.given === given && !replay.isWorking) resolve(undefined);
    });
    (async () => code.run())().then(
      () => resolve(undefined),
      (error: unknown) => resolve({ error }),
    );
  });
  replay.stop();
  return { undos, thrown };
}
