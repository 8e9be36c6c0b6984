import { DAY } from '../../base/time/duration.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { inTimeOrder, REPORT, type Tally } from './entries.ts';
import { PACE, type Pace, type Slowdown, withTally } from './pace.ts';

/** With no Operator to fold them, reports pile up. */
const MOST_REPORTS = 200;

/** By name, the classes that are slow and have run in the last day. The reports that are not folded yet count too. */
export async function slowClasses(store: StoreGateway): Promise<Map<string, Slowdown>> {
  const { entries: reports } = await store.driver.scan(REPORT, { limit: MOST_REPORTS });
  const paces = new Map((await store.all<Pace>(PACE)).map(({ key, at, data }) => [key, { at, pace: data }]));
  for (const tally of inTimeOrder(reports.flatMap(({ data }) => data as Tally[]))) {
    const [at, , name] = tally;
    paces.set(name, { at, pace: withTally(paces.get(name)?.pace, tally) });
  }
  const dayAgo = store.clock.now() - DAY;
  return new Map(
    [...paces].flatMap(
      ([
        name,
        {
          at,
          pace: { slow },
        },
      ]) => (slow && at > dayAgo ? [[name, slow] as const] : []),
    ),
  );
}
