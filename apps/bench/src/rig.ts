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
  return quantile(values, 0.5);
}

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * share)] as number;
}

export function whole(value: number): string {
  return Math.round(value).toLocaleString('en');
}

/** Small figures keep two decimals. */
export function figure(value: number): string {
  return value < 100 ? value.toFixed(2) : whole(value);
}

export function printTable(
  title: string,
  header: readonly string[],
  rows: readonly (readonly (string | number)[])[],
): void {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${title}\n\n${lines.join('\n')}`);
}
