import type { StoreClient } from '../store/client.ts';
import type { Entry } from '../store/contract.ts';
import { putEntry } from '../store/writes.ts';

/** A call can name any queue, so the Operator notes each one that it sends to. That is how workers find them. */
export const QUEUE = 'queue';

export type QueueData = Record<string, never>;

export async function readQueues(client: StoreClient): Promise<Map<string, Entry<QueueData>>> {
  return new Map((await client.all<QueueData>(QUEUE)).map((entry) => [entry.key, entry]));
}

export async function noteQueue(client: StoreClient, name: string): Promise<void> {
  await client.commit([putEntry({ kind: QUEUE, key: name, at: 0, data: {} }, undefined)]);
}
