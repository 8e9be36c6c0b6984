import { liveLeases } from '../leases/lease.ts';
import type { StoreClient } from '../store/client.ts';
import { putEntry } from '../store/writes.ts';

const STOP = 'stop';
const WORKERS = 'workers';

/** Names the workers that are live now, so that one which starts later is not stopped. Resolves to how many. */
export async function requestStop(client: StoreClient): Promise<number> {
  const ids = [...(await liveLeases(client))].filter(([, lease]) => lease.role === 'worker').map(([id]) => id);
  await client.commit([putEntry({ kind: STOP, key: WORKERS, at: client.clock.now(), data: ids }, 'any')]);
  return ids.length;
}

export async function isStopRequested(client: StoreClient, lease: string): Promise<boolean> {
  const [request] = await client.store.entries(STOP, [WORKERS]);
  return (request?.data as string[] | undefined)?.includes(lease) ?? false;
}
