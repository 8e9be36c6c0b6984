import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder, startPostgres, startRedis } from '@operant/servers';

export type BackendName = 'redis' | 'postgres' | 'sqlite';

export interface Addresses {
  readonly store: string;
  readonly transport?: string;
}

/** Gives `work` servers of its own, at their default settings, so that no trial inherits another's data. */
export async function withBackend<T>(name: BackendName, work: (addresses: Addresses) => Promise<T>): Promise<T> {
  if (name === 'sqlite') {
    const folder = scratchFolder();
    return work({ store: `sqlite:${join(folder, 'bench.db')}` }).finally(() => rmSync(folder, { recursive: true }));
  }
  const redis = await startRedis();
  const postgres = name === 'postgres' ? await startPostgres() : undefined;
  try {
    return await work({ store: (postgres ?? redis).url, transport: redis.url });
  } finally {
    await Promise.all([redis.remove(), postgres?.remove()]);
  }
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;
}

export function whole(value: number): string {
  return Math.round(value).toLocaleString('en');
}
