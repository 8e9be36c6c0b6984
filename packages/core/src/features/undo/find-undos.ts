import { sleep } from '../../base/async/waiting.ts';
import type { UserCode } from '../../execution/run-handle.ts';
import type { Replay, Steps, Undo } from '../steps/index.ts';
import { lingerMs } from '../waits/index.ts';

/** How long a replay that can get no further is given, in case another of its branches awaits something of its own. Each try gives it more. */
const STUCK_MS = 200;
const LONGEST_STUCK_MS = 5000;

export interface FoundUndos {
  readonly undos: ReadonlyMap<string, Undo>;
  /** What `run()` threw. */
  readonly thrown: { readonly error: unknown } | undefined;
}

/**
 * An undo is a function within `run()`, so `run()` is replayed over the journal until it has come to these steps. It does no
 * step and begins no wait. It gets the answers that follow too, so that an undo sees the variables as the run had left them.
 */
export async function findUndos(
  replay: Replay,
  steps: Steps,
  names: readonly string[],
  code: UserCode,
): Promise<FoundUndos> {
  const { run } = replay;
  const [missing, undos] = [new Set(names), new Map<string, Undo>()];
  const isWary = !!run.row.features?.cleanup?.isWary || run.row.crashes > 0;
  const stuckMs = run.store.driver.isInMemory ? STUCK_MS : Math.min(STUCK_MS * 2 ** run.row.failures, LONGEST_STUCK_MS);
  let [thrown, hasSettled]: [FoundUndos['thrown'], boolean] = [undefined, false];

  await new Promise<void>((resolve) => {
    steps.onUndo = (name, undo) => {
      undos.set(name, undo);
      if (missing.delete(name) && missing.size === 0 && isWary) replay.stop();
    };
    replay.idleListeners.push(async () => {
      if (replay.isWorking) return;
      if (missing.size === 0) return resolve();
      if (!replay.isStuck && !hasSettled) return;
      const { answers } = replay;
      await sleep(Math.max(stuckMs, lingerMs(run.row, false)));
      if (replay.answers === answers && !replay.isWorking) resolve();
    });
    const settle = (outcome: FoundUndos['thrown']): void => {
      [thrown, hasSettled] = [outcome, true];
      replay.wake();
    };
    (async () => code.run())().then(
      () => settle(undefined),
      (error: unknown) => settle({ error }),
    );
  });
  replay.stop();
  return { undos, thrown };
}
