import type { StoreGateway } from '../../commit/gateway.ts';
import { draftOfTick, SCHEDULE, type ScheduleData, storedDraftOf } from '../../features/recurring/index.ts';
import { STATES } from '../../model/row.ts';
import { create, withFeatureState } from '../../model/transitions.ts';
import type { Entry } from '../../ports/store.ts';
import { deleteEntry } from '../../ports/writes.ts';
import { matches, type Selection } from '../inspection/filter.ts';

/**
 * Removes the schedules whose operations would match, and resolves to how many. A filter on states or times is about
 * single operations, and matches no schedule. Those that a class declares hold no data, and stay.
 */
export async function eraseSchedules(
  context: Parameters<typeof draftOfTick>[0],
  store: StoreGateway,
  selection: Selection,
  dryRun: boolean,
): Promise<number> {
  if (selection.states.length < STATES.length || (selection.from ?? selection.to) !== undefined) return 0;
  /** As it was stored, and as today's class makes its ticks. */
  const isMatch = async ({ data }: Entry<ScheduleData>): Promise<boolean> => {
    const { key } = data;
    if (key === null) return false;
    const drafts = [storedDraftOf(data), await draftOfTick(context, data)];
    return drafts.some((draft) => matches(withFeatureState(create(draft, 0), { key }), selection));
  };
  const found = new Set<string>();
  for await (const page of store.scan<ScheduleData>(SCHEDULE)) {
    const verdicts = await Promise.all(page.map(isMatch));
    const own = page.filter((_, index) => verdicts[index]);
    for (const { key } of own) found.add(key);
    if (!dryRun) await store.commitAll(own.map((entry) => deleteEntry(entry, 'any')));
  }
  return found.size;
}
