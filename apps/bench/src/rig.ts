import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder, startPostgres, startRedis } from '@operant/servers';
import { Redis } from 'ioredis';

export const BACKENDS = ['redis', 'postgres', 'sqlite'] as const;
/** With 'postgres' jobs travel on a Redis, and with 'postgres-alone' in the store's own tables. */
export type BackendName = (typeof BACKENDS)[number] | 'postgres-alone';

export interface Addresses {
  readonly store: string;
  readonly transport?: string;
}

/** Gives `work` servers of its own, at their default settings but for a log of slow calls, so that no trial inherits another's data. */
export async function withBackend<T>(name: BackendName, work: (addresses: Addresses) => Promise<T>): Promise<T> {
  if (name === 'sqlite') {
    const folder = scratchFolder();
    return work({ store: `sqlite:${join(folder, 'bench.db')}` }).finally(() => rmSync(folder, { recursive: true }));
  }
  if (name === 'postgres-alone') {
    const postgres = await startPostgres();
    return work({ store: postgres.url, transport: postgres.url }).finally(() => postgres.remove());
  }
  const redis = await startRedis(['slowlog-log-slower-than 2000', 'slowlog-max-len 100000']);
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

export type Column = readonly [title: string, figures: Record<string, number>];

export function printColumns(title: string, columns: readonly Column[]): void {
  const cell = (value: number | undefined): string =>
    value === undefined ? '' : value < 100 ? value.toFixed(1) : whole(value);
  const rows = Object.keys(columns[0]?.[1] ?? {}).map((name) => [
    name,
    ...columns.map(([, figures]) => cell(figures[name])),
  ]);
  printTable(title, ['', ...columns.map(([name]) => name)], rows);
}

/** Resolves to milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** From Redis's own log of the calls that took over 2 ms. It goes by the wall clock, so it includes time without a core. */
export async function longestCall(store: string): Promise<Record<string, number>> {
  if (!store.startsWith('redis')) return {};
  const redis = new Redis(store);
  const times = ((await redis.slowlog('GET', -1)) as number[][]).map(([, , micros = 0]) => micros / 1000);
  redis.disconnect();
  return {
    'The longest Redis call': times.reduce((most, time) => Math.max(most, time), 0),
    'Redis calls over 10 ms, in number': times.filter((time) => time > 10).length,
  };
}
