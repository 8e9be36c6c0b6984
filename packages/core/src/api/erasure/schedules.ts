import type { StoreGateway } from '../../commit/gateway.ts';
import { SCHEDULE, type ScheduleData, storedDraftOf } from '../../features/recurring/index.ts';
import { STATES } from '../../model/row.ts';
import { create, withFeatureState } from '../../model/transitions.ts';
import type { Entry } from '../../ports/store.ts';
import { deleteEntry } from '../../ports/writes.ts';
import { matches, type Selection } from '../inspection/filter.ts';

/**
 * Removes the schedules whose operations would match, and resolves to how many. A filter on states or times is about
 * single operations, and matches no schedule. Those that a class declares hold no data, and stay.
 */
export async function eraseSchedules(store: StoreGateway, selection: Selection, dryRun: boolean): Promise<number> {
  if (selection.states.length < STATES.length || (selection.from ?? selection.to) !== undefined) return 0;
  const isMatch = ({ data }: Entry<ScheduleData>): boolean =>
    data.key !== null && matches(withFeatureState(create(storedDraftOf(data), 0), { key: data.key }), selection);
  const found = new Set<string>();
  for await (const page of store.scan<ScheduleData>(SCHEDULE)) {
    const own = page.filter(isMatch);
    for (const { key } of own) found.add(key);
    if (!dryRun) await store.commitAll(own.map((entry) => deleteEntry(entry, 'any')));
  }
  return found.size;
}
