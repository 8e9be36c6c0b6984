import type { Events } from '../events.ts';
import { BATCH_WRITES } from '../store/access.ts';
import type { StoreClient } from '../store/client.ts';
import { drop, walk } from '../store/lists.ts';
import type { Chore } from '../ties/chores.ts';
import { isSetback, Settlement } from './settle.ts';
import { stopSparing } from './sparing.ts';

export type Notice = Extract<Chore, { task: 'notify' }>;

/** Acts on the endings of operations. A dependant of many of them is settled once. */
export async function notify(client: StoreClient, events: Events, notices: readonly Notice[]): Promise<void> {
  const settlement = new Settlement(client, events);
  const setbacks = new Map<string, string | undefined>();
  const flush = async (): Promise<void> => {
    const all = [...setbacks];
    setbacks.clear();
    for await (const { rows, offset } of client.follow(all.map(([reference]) => reference)))
      await Promise.all(rows.map((row, index) => row && settlement.settle(row, all[offset + index]?.[1])));
  };
  for (const { of, outcome, dependants } of notices) {
    for await (const references of walk(client, dependants)) {
      for (const reference of references) setbacks.set(reference, isSetback(outcome) ? of : setbacks.get(reference));
      if (setbacks.size >= BATCH_WRITES) await flush();
    }
  }
  await flush();
  await Promise.all(
    notices.filter(({ spares, outcome }) => spares || outcome === 'deleted').map((notice) => tidy(client, notice)),
  );
}

async function tidy(client: StoreClient, { outcome, dependants, after, spares }: Notice): Promise<void> {
  if (spares) await stopSparing(client, after);
  if (outcome === 'deleted') await client.commitAll([...drop(dependants), ...drop(after)]);
}
