import { limiterOf } from '../limits/limiter.ts';
import type { Row } from '../state/row.ts';
import { type Ending, end, isQueuedIn } from '../state/transitions.ts';
import type { Persistence } from '../store/persistence.ts';
import type { Host } from './context.ts';

/** Writes the ending that a hook gave. One that is put back falls due after `dueBy`, or it would come up again in the same pass. */
export async function refuse(
  { client, runtime, persistence }: Host & { readonly persistence?: Persistence },
  queued: Row,
  ending: Ending,
  dueBy: number,
): Promise<Row | undefined> {
  if (ending.kind === 'postponed' && ending.group) await limiterOf(runtime).pause(queued, ending, client.clock.now());
  const decide = (row: Row): Row | undefined => {
    if (!isQueuedIn(row, queued.job as string)) return undefined;
    const next = end(row, ending, client.clock.now());
    return next.state === 'scheduled' ? { ...next, shouldRunAt: Math.max(next.shouldRunAt, dueBy + 1) } : next;
  };
  const refused = await client.amend(queued, decide, persistence);
  if (refused) runtime.events.ended(refused, ending);
  return refused;
}
