import { clearTimeout, setTimeout } from '../../../base/async/node-timers.ts';
import { describeThrown } from '../../../base/values/thrown.ts';
import { Verdict } from '../../../execution/operation-context.ts';
import type { UserCode } from '../../../execution/run-handle.ts';
import type { Replay } from './replay.ts';
import { titleOf } from './request.ts';
import { scopeOf } from './scope.ts';

/**
 * Replays `run()` without beginning anything, until `hasFoundAll` holds or the replay can get no further. In the second case it
 * resolves to what `run()` did last, as in "returned". With `stopsEarly`, `run()` is given no answer once all is found.
 */
export function replayInertly(
  replay: Replay,
  code: UserCode,
  hasFoundAll: () => boolean,
  stopsEarly: boolean,
): Promise<string | undefined> {
  const { run } = replay;
  // What the replayed `run()` decides belongs to the attempts that are over.
  run.ignoresVerdicts = (): boolean => !scopeOf(run);
  let last: string | undefined;
  let timer: NodeJS.Timeout | undefined;
  return new Promise((resolve) => {
    replay.mustStop = stopsEarly ? hasFoundAll : undefined;
    replay.onQuiet = (): void => {
      clearTimeout(timer);
      const { blockedAt, mismatch } = replay;
      const { msBeforeDiverging } = replay.suspender;
      const stuckAt =
        last ?? (blockedAt && `${blockedAt.entry?.isInEffect ? 'waits at' : 'asks for'} ${titleOf(blockedAt)}`);
      if (!mismatch && hasFoundAll()) resolve(undefined);
      else if (mismatch || replay.isOver || (stuckAt && msBeforeDiverging <= 0)) resolve(stuckAt ?? 'stopped');
      else if (stuckAt) timer = setTimeout(() => replay.wake(), msBeforeDiverging);
    };
    const settle = (what: string): void => {
      last = what;
      replay.wake();
    };
    (async () => code.run())().then(
      () => settle('returned'),
      (error: unknown) =>
        settle(error instanceof Verdict ? 'ended its attempt' : `threw (${describeThrown(error).message})`),
    );
  });
}
