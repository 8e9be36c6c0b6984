import { show } from '../../base/errors.ts';
import type { Duration } from '../../base/time/duration.ts';
import type { Moment, When } from '../../base/time/when.ts';
import { parseDurationOrWhen, timeOf } from '../../base/time/when.ts';
import type { JournalEvent } from './journal/events.ts';
import type { Replay } from './replay/replay.ts';
import { Task } from './replay/task.ts';

/** `this.sleep()`. Its end is worked out once, and stored. */
export class SleepTask extends Task {
  readonly isWork = false;
  readonly #end: Moment;

  constructor(replay: Replay, name: string, when: Duration | When) {
    super(replay, 'sleep', name);
    this.#end = parseDurationOrWhen(`The time of the sleep ${show(name)}`, when);
  }

  begin(): void {
    const { replay, run, name } = this;
    const opening = this.entry?.opening as JournalEvent<'sleep'> | undefined;
    const until = opening?.details.until ?? timeOf(this.#end, run.store.clock.now());
    if (!opening) void replay.track(this.note({ kind: 'sleep', until }).stored);
    const end = (): boolean => {
      const { event, stored } = this.note({ kind: 'woke', wonRace: this.listeners.length > 0 || undefined });
      this.answerWith(event, () => stored);
      return true;
    };
    replay.waits.add({
      request: this,
      check: (now) => (now >= until ? { at: until, end } : undefined),
      describe: () => ({ subject: `its sleep ${show(name)} to end at ${new Date(until).toISOString()}`, until }),
    });
  }
}
