import type { Count, Finding, Flow, Page, PageQuery, Reader, State } from '@operant/core';
import { fitting } from '@operant/core';
import { sizeLeftOut } from './columns.ts';
import type { Database } from './database.ts';
import type { Lanes } from './lanes.ts';
import type { SqlWriter } from './writer.ts';

export class SqlReader implements Reader {
  constructor(
    private readonly database: Database,
    private readonly lanes: Lanes,
    private readonly writer: SqlWriter,
  ) {}

  async page(query: PageQuery): Promise<Page> {
    const { items, next } = await this.lanes.page(query);
    const taken = fitting(items, ({ row }) => sizeLeftOut(row));
    const rows = await this.writer.withoutOutlines(taken.map(({ row }) => row));
    return {
      items: taken.flatMap(({ mark }, index) => (rows[index] ? [{ row: rows[index], mark }] : [])),
      next: taken.length < items.length ? taken.at(-1)?.mark : next,
    };
  }

  counts(): Promise<Count[]> {
    return this.database.query(
      `SELECT state, queue, name, CAST(sum(count) AS bigint) AS count FROM ${this.database.table('tallies')} GROUP BY 1, 2, 3 HAVING sum(count) != 0`,
    );
  }

  flows(fromPeriod: number): Promise<Flow[]> {
    return this.database.query(
      `SELECT period, queue, CAST(sum(stored) AS bigint) AS stored, CAST(sum(ended) AS bigint) AS ended
       FROM ${this.database.table('flows')} WHERE period >= ? GROUP BY 1, 2`,
      [fromPeriod],
    );
  }

  histogram(state: State, edges: readonly number[]): Promise<number[]> {
    return this.lanes.histogram(state, edges);
  }

  diagnose(): Promise<Finding[]> {
    return this.database.diagnose();
  }
}
