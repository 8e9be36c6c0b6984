import type { StoreGateway } from '../../commit/gateway.ts';
import { liveLeases } from '../../jobs/processes.ts';

/** Each live Operator and worker in words, such as "a worker (process 4711 on web-1)". */
export async function liveProcesses(store: StoreGateway): Promise<string[]> {
  return [...(await liveLeases(store)).values()]
    .filter(({ role }) => role !== 'foreground')
    .map(({ role, pid, host }) => `${role === 'worker' ? 'a worker' : 'an Operator'} (process ${pid} on ${host})`);
}

export function describeProcesses(processes: readonly string[]): string {
  const more = processes.length - 3;
  return processes.slice(0, 3).join(', ') + (more > 0 ? ` and ${more} more` : '');
}
