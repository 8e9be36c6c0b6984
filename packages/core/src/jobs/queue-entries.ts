import type { StoreGateway } from '../commit/gateway.ts';
import type { Entry } from '../ports/store.ts';
import { putEntry } from '../ports/writes.ts';

/** A call can name any queue, so the Operator notes each one that it sends to. That is how workers find them. */
export const QUEUE = 'queue';

/** How often workers read these entries. */
export const QUEUES_READ_MS = 500;

export interface QueueData {
  readonly paused?: boolean;
}

export async function readQueues(store: StoreGateway): Promise<Map<string, Entry<QueueData>>> {
  return new Map((await store.all<QueueData>(QUEUE)).map((entry) => [entry.key, entry]));
}

export async function noteQueue(store: StoreGateway, name: string): Promise<void> {
  await store.commit([putEntry({ kind: QUEUE, key: name, at: 0, data: {} }, undefined)]);
}

export function pausedAmong(queues: Map<string, Entry<QueueData>>): Set<string> {
  return new Set([...queues.values()].filter((entry) => entry.data.paused).map((entry) => entry.key));
}

export async function setPaused(store: StoreGateway, name: string, paused: boolean): Promise<void> {
  await store.commit([putEntry({ kind: QUEUE, key: name, at: 0, data: { paused } satisfies QueueData }, 'any')]);
}
