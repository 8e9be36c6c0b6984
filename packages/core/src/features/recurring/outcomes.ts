import { rowsOf } from '../../jobs/row-pages.ts';
import { isRetrying, type State } from '../../model/row.ts';
import type { Store } from '../../ports/store.ts';

/** What came of an operation that has been tried or has ended, and when. */
export interface TickOutcome {
  readonly name: string;
  readonly outcome: State | 'retrying';
  readonly at: number;
}

/** For each schedule, given as the ids of its latest operations. The newest has often not run yet, and the one before then counts. */
export async function latestOutcomes(
  store: Store,
  schedules: readonly (readonly string[])[],
): Promise<(TickOutcome | undefined)[]> {
  const outcomes = new Map<string, TickOutcome>();
  for await (const rows of rowsOf(
    store,
    schedules.flatMap((ids) => ids.slice(0, 2)),
    'skimmed',
  ))
    for (const row of rows) {
      const { id, policy, state, finishedAt, errors } = row;
      if (finishedAt === null && !isRetrying(row)) continue;
      outcomes.set(id, {
        name: policy.name,
        outcome: isRetrying(row) ? 'retrying' : state,
        at: finishedAt ?? errors.at(-1)?.at ?? 0,
      });
    }
  return schedules.map((ids) => ids.map((id) => outcomes.get(id)).find(Boolean));
}
