import { show } from '../../../base/errors.ts';
import type { Replay } from '../replay/replay.ts';

/** For a run that ends. A retry by hand, or changed code, can lead it past a `receive` that had taken a message. */
export function reportPassedOver({ run, journal: { history }, names }: Replay): void {
  for (const event of history.taken) {
    const entry = history.entryOf(event);
    if (entry?.isWaived && !names.has(entry.type, entry.name, event.details.number))
      run.logger.warn(`It had received the message ${show(event.name)} on a way that run() has not taken again.`);
  }
}
