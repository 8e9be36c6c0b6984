/** A consumer that calls `app.claim` has no lease between its calls. It counts as a worker of its queues for a while after each. */

import { DAY, MINUTE, SECOND } from '../base/time/duration.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { putEntry } from '../ports/writes.ts';

/** The key of an entry is a queue, and its time is when the queue stops counting as served. Its data is when it was written. */
const CONSUMER = 'consumer';
/** The key for a consumer that names no queues. No queue has this name. */
const EVERY_QUEUE = ':';

const LEAST_PATIENCE_MS = 5 * MINUTE;
export const NOTE_CONSUMER_MS = 10 * SECOND;

/** `busyFor` is how long the consumer may take over its claims. One that comes seldom, as from a crontab, may also miss a turn. */
export async function noteConsumer(
  store: StoreGateway,
  queues: readonly string[] | undefined,
  busyFor: number,
): Promise<void> {
  const [keys, now] = [queues ?? [EVERY_QUEUE], store.clock.now()];
  const earlier = await store.driver.entries(CONSUMER, keys);
  await store.commitAll(
    keys.map((key, index) => {
      const gap = Math.min(now - Number(earlier[index]?.data ?? now), DAY);
      return putEntry(
        { kind: CONSUMER, key, at: now + Math.max(LEAST_PATIENCE_MS, 2 * gap, busyFor), data: now },
        'any',
      );
    }),
  );
}

/** Resolves to a function that tells whether a consumer serves a queue or, given none, any queue. */
export async function liveConsumers(store: StoreGateway): Promise<(queue?: string) => boolean> {
  const served = new Set((await store.all(CONSUMER)).filter(({ at }) => at > store.clock.now()).map(({ key }) => key));
  return (queue) => (queue === undefined ? served.size > 0 : served.has(queue) || served.has(EVERY_QUEUE));
}
