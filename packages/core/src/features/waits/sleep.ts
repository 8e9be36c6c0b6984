import { show } from '../../base/errors.ts';
import type { Duration } from '../../base/time/duration.ts';
import type { When } from '../../base/time/when.ts';
import { parseDurationOrWhen, timeOf } from '../../base/time/when.ts';
import type { Answer } from '../steps/index.ts';
import type { Waits } from './waits.ts';

/** `this.sleep()`. Its end is worked out once, and stored. */
export function sleepUntil(waits: Waits, ownName: string, when: Duration | When): Promise<unknown> {
  const { replay } = waits;
  const { journal, run } = replay;
  return waits.wait('sleep', async () => {
    const name = replay.useName('sleep', ownName);
    const moment = parseDurationOrWhen(`The time of the sleep ${show(ownName)}`, when);
    await journal.load();
    const woke = journal.last('woke', name);
    if (woke) return replay.answerOf(woke);
    const stored = journal.last('sleep', name);
    if (replay.purpose === 'undo') return stored ? undefined : replay.passOverIfNew();
    replay.checkNotOver(name);
    const until = stored?.details.until ?? timeOf(moment, run.store.clock.now());
    if (!stored) await journal.add({ name, details: { kind: 'sleep', until } });
    const end = async (): Promise<Answer> => replay.answerOf(await journal.add({ name, details: { kind: 'woke' } }));
    return {
      check: (now) => (now >= until ? { at: until, end } : undefined),
      describe: () => ({ subject: `its sleep ${show(name)} to end at ${new Date(until).toISOString()}`, until }),
    };
  });
}
