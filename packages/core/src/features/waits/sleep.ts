import { show } from '../../base/errors.ts';
import type { Duration } from '../../base/time/duration.ts';
import type { When } from '../../base/time/when.ts';
import { parseDurationOrWhen, timeOf } from '../../base/time/when.ts';
import type { Answer } from '../steps/index.ts';
import type { Waits } from './waits.ts';

/** `this.sleep()`. Its end is worked out once, and stored. */
export function sleepUntil(waits: Waits, given: string, when: Duration | When): Promise<unknown> {
  const { replay } = waits;
  const { journal, run } = replay;
  return waits.wait('sleep', async () => {
    const name = replay.useName('sleep', given);
    const moment = parseDurationOrWhen(`The time of the sleep ${show(given)}`, when);
    await journal.load();
    const woke = journal.last('woke', name);
    if (woke || replay.purpose === 'undo') return woke && replay.answerOf(woke);
    replay.checkNotOver(name);
    const stored = journal.last('sleep', name);
    const until = stored?.details.until ?? timeOf(moment, run.store.clock.now());
    if (!stored) await journal.add({ name, details: { kind: 'sleep', until } });
    const end = async (): Promise<Answer> => replay.answerOf(await journal.add({ name, details: { kind: 'woke' } }));
    return {
      check: (now) => (now >= until ? { at: until, end } : undefined),
      describe: () => ({ subject: `its sleep ${show(name)} to end at ${new Date(until).toISOString()}`, until }),
    };
  });
}
