import {
  type Count,
  type Finding,
  type Flow,
  idIn,
  mergeLanes,
  type Page,
  type PageQuery,
  type Reader,
  type State,
} from '@operant/core';
import type { Keyspace } from './keyspace.ts';
import { HISTOGRAM } from './scripts/histogram.ts';
import { diagnoseRedis } from './server.ts';

export class RedisReader implements Reader {
  constructor(private readonly keyspace: Keyspace) {}

  async page(query: PageQuery): Promise<Page> {
    const { state } = query;
    const { items, next } = await mergeLanes(await this.keyspace.lanes(state), query, (some) =>
      this.keyspace.range(state, some),
    );
    const rows = await this.keyspace.rows(items.map(({ mark }) => idIn(mark.key)));
    return {
      items: items.flatMap(({ mark }, index) => (rows[index]?.state === state ? [{ row: rows[index], mark }] : [])),
      next: rows.length < items.length ? items[rows.length - 1]?.mark : next,
    };
  }

  async counts(): Promise<Count[]> {
    const { connection, prefix } = this.keyspace;
    const counts = Object.entries(await connection.call(() => connection.client.hgetall(`${prefix}counts`)));
    return counts.flatMap(([field, count]) => {
      const [state, queue, name] = field.split('\t') as [State, string, string];
      return count === '0' ? [] : [{ state, queue, name, count: Number(count) }];
    });
  }

  async flows(fromPeriod: number, toPeriod: number): Promise<Flow[]> {
    const { connection, prefix } = this.keyspace;
    const periods = Array.from({ length: toPeriod - fromPeriod + 1 }, (_, index) => fromPeriod + index);
    const tallies = await connection.call(() =>
      Promise.all(periods.map((period) => connection.client.hgetall(`${prefix}flow:${period}`))),
    );
    return periods.flatMap((period, index) =>
      Object.entries(tallies[index] ?? {}).map(([field, count]) => {
        const [queue, direction] = field.split('\t') as [string, 'stored' | 'ended'];
        return { period, queue, stored: 0, ended: 0, [direction]: Number(count) };
      }),
    );
  }

  histogram(state: State, edges: readonly number[]): Promise<number[]> {
    return this.keyspace.run(HISTOGRAM, [state, ...edges]);
  }

  diagnose(): Promise<Finding[]> {
    return diagnoseRedis(this.keyspace.connection, this.keyspace.prefix, 'store');
  }
}
