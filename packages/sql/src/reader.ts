import type { Count, Finding, Flow, Page, PageQuery, Reader, State } from '@operant/core';
import type { Database } from './database.ts';
import type { Lanes } from './lanes.ts';

export class SqlReader implements Reader {
  constructor(
    private readonly database: Database,
    private readonly lanes: Lanes,
  ) {}

  page(query: PageQuery): Promise<Page> {
    return this.lanes.page(query);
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
