import { linesToReview } from '../limits/groups.ts';
import { limiterOf } from '../limits/limiter.ts';
import { rewindSchedules } from '../recurring/rewind.ts';
import { putSchedule, removeSchedule } from '../recurring/schedules.ts';
import type { Host } from '../running/context.ts';

/** Makes the stored schedules and limits agree with the classes. An Operator does it once, so an old one does not undo a deploy. */
export async function applyDeploy({ runtime, client }: Host): Promise<void> {
  await Promise.all(
    runtime.registry.all.map((definition) =>
      definition.recurrence
        ? putSchedule(client, definition, null, definition.recurrence, undefined, {})
        : removeSchedule(client, definition.names, null),
    ),
  );
  await rewindSchedules(client, true);
  await Promise.all(
    (await linesToReview(runtime.registry, client)).map((line) => limiterOf(runtime).review(line, false)),
  );
}
