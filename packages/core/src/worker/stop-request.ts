import type { StoreGateway } from '../commit/gateway.ts';
import { liveLeases } from '../jobs/processes.ts';
import { putEntry } from '../ports/writes.ts';

const STOP = 'stop';
const WORKERS = 'workers';

/** Names the workers that are live now, so that one which starts later is not stopped. Resolves to how many. */
export async function requestStop(store: StoreGateway): Promise<number> {
  const ids = [...(await liveLeases(store))].filter(([, lease]) => lease.role === 'worker').map(([id]) => id);
  await store.commit([putEntry({ kind: STOP, key: WORKERS, at: store.clock.now(), data: ids }, 'any')]);
  return ids.length;
}

export async function isStopRequested(store: StoreGateway, lease: string): Promise<boolean> {
  const [request] = await store.driver.entries(STOP, [WORKERS]);
  return (request?.data as string[] | undefined)?.includes(lease) ?? false;
}
