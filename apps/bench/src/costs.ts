/** What a trial has cost so far: the processor time of its Node processes, that of the store, and PostgreSQL's WAL. */
import { readdirSync, readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import pg from 'pg';

export type Costs = Record<'node' | 'server' | 'wal', number>;

/** In microseconds and bytes. Times are read from /proc, so this needs Linux. */
export async function costsSoFar(store: string, nodeProcesses: readonly number[]): Promise<Costs> {
  const { processes, wal } = await (store.startsWith('redis') ? askRedis(store) : askPostgres(store));
  const total = (pids: readonly number[]): number => pids.reduce((sum, pid) => sum + processorTime(pid), 0);
  return { node: total(nodeProcesses), server: total(processes), wal };
}

async function askRedis(url: string): Promise<{ processes: number[]; wal: number }> {
  const redis = new Redis(url);
  const info = await redis.info('server').finally(() => redis.disconnect());
  return { processes: [Number(/process_id:(\d+)/.exec(info)?.[1])], wal: 0 };
}

async function askPostgres(url: string): Promise<{ processes: number[]; wal: number }> {
  const client = new pg.Client(url);
  await client.connect();
  const { rows } = await client.query<{ processes: number[]; wal: string }>(
    `SELECT ARRAY(SELECT pid FROM pg_stat_activity WHERE pid != pg_backend_pid()) AS processes, pg_current_wal_insert_lsn() - '0/0' AS wal`,
  );
  await client.end();
  return { processes: rows[0]?.processes ?? [], wal: Number(rows[0]?.wal) };
}

function processorTime(pid: number): number {
  try {
    const nanoseconds = (task: string): number =>
      Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8'), 10);
    return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + nanoseconds(task) / 1000, 0);
  } catch {
    // The process has ended meanwhile.
    return 0;
  }
}
