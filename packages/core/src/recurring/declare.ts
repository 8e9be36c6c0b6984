import type { Runtime } from '../runtime.ts';
import type { StoreClient } from '../store/client.ts';
import { putSchedule, removeSchedule } from './schedules.ts';

/** Makes the stored schedules agree with the classes. An Operator does it once, so an old one does not undo a deploy. */
export async function declareSchedules({ registry }: Runtime, client: StoreClient): Promise<void> {
  await Promise.all(
    registry.all.map((definition) =>
      definition.recurrence
        ? putSchedule(client, definition, null, definition.recurrence, undefined, {})
        : removeSchedule(client, definition.names, null),
    ),
  );
}
