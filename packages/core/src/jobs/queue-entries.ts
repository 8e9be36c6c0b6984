import type { StoreGateway } from '../commit/gateway.ts';
import type { Entry, Store } from '../ports/store.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';

/** A call can name any queue, so the Operator notes each one that it sends to. That is how workers find them. */
export const QUEUE = 'queue';

/** How often workers read these entries. */
export const QUEUES_READ_MS = 500;

export interface QueueData {
  readonly paused?: boolean;
  /** When it was paused or resumed. Format 2 lacks it. */
  readonly since?: number;
}

/** This entry is written with every change of a queue's, so that a reader can tell from one read that nothing has changed. */
const VERSION = { kind: 'version', key: 'queues', at: 0, data: null };

/** The kind of that entry, and of others that spare a reader further reads. */
export const VERSIONS = VERSION.kind;

type Queues = ReadonlyMap<string, Entry<QueueData>>;

const lastRead = new WeakMap<Store, { readonly version: string | undefined; readonly queues: Queues }>();

/** Gives the same map for as long as no queue has changed. */
export async function readQueues(store: StoreGateway): Promise<Queues> {
  const version = (await store.entry(VERSION.kind, VERSION.key))?.token;
  const known = lastRead.get(store.driver);
  if (known && known.version === version) return known.queues;
  const queues = new Map((await store.all<QueueData>(QUEUE)).map((entry) => [entry.key, entry]));
  lastRead.set(store.driver, { version, queues });
  return queues;
}

/** For queues that may have an entry already. */
export async function noteQueues(store: StoreGateway, names: readonly string[]): Promise<void> {
  for (;;) {
    const entries = await store.driver.entries(QUEUE, names);
    const missing = names.filter((_, index) => !entries[index]);
    const writes = missing.map((key) => putEntry({ kind: QUEUE, key, at: 0, data: {} }, undefined));
    if (writes.length === 0 || (await store.commit([...writes, putEntry(VERSION, 'any')]))) return;
  }
}

export async function forgetQueue(store: StoreGateway, name: string): Promise<void> {
  await store.commit([deleteEntry({ kind: QUEUE, key: name }, 'any'), putEntry(VERSION, 'any')]);
}

export function pausedAmong(queues: Queues): Set<string> {
  return new Set([...queues.values()].filter((entry) => entry.data.paused).map((entry) => entry.key));
}

export async function setPaused(store: StoreGateway, name: string, paused: boolean): Promise<void> {
  await store.commit([
    putEntry({ kind: QUEUE, key: name, at: 0, data: { paused, since: store.clock.now() } satisfies QueueData }, 'any'),
    putEntry(VERSION, 'any'),
  ]);
}
