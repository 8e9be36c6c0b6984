import type { JournalEvent } from './journal/events.ts';
import type { Replay } from './replay/replay.ts';
import { Task } from './replay/task.ts';

/**
 * `this.patched()`. With no stored answer it is held until every other answer has been given. Whatever the replay has
 * not met by then lies beyond it, which shows that the operation was past this point before the patch was there.
 */
export class PatchTask extends Task {
  readonly isWork = false;

  constructor(replay: Replay, name: string) {
    super(replay, 'patch', name);
  }

  /** The answer is stored only with the next event. Until then, code without the patch can still take the operation past it. */
  begin(): void {
    // No earlier attempt has come this way, if it leads through an error that none has had.
    const isOn = !this.replay.unmet.isBehind || this.replay.errors.hasFresh;
    this.journal.addWithNext({ name: this.name, details: { kind: 'patch', isOn } });
    this.answerAt(this.replay.newestGiven, 0, async () => isOn);
  }

  /** It comes before all other answers, since the event of a patch that is off is newer than those beyond it. */
  protected override answerFrom([event]: readonly JournalEvent[]): void {
    const { index, details } = event as JournalEvent<'patch'>;
    this.answerAt(details.isOn ? index : -1, index, async () => details.isOn);
  }
}
