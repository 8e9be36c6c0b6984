import type { Delivery, Finding, Job } from '@operant/core';
import { rankOf, SEPARATOR, splitRows } from '@operant/core';
import type { Value } from '../database.ts';
import type { JobTable } from '../transport.ts';
import type { PostgresDatabase } from './database.ts';
import { NOW } from './functions/common.ts';
import { SENT_TO } from './functions/jobs.ts';
import { listParameter } from './query.ts';

/** The transport's table on PostgreSQL. */
export class PostgresJobs implements JobTable {
  readonly now = NOW;
  readonly listTable = `unnest(${listParameter('text')}) AS value`;
  readonly inList: string;
  readonly table: JobTable['table'];
  readonly query: JobTable['query'];

  /** With `isStore` the database belongs to the store, which also closes it. */
  constructor(
    private readonly database: PostgresDatabase,
    private readonly lease: number,
    private readonly isStore: boolean,
  ) {
    this.inList = database.inList;
    this.table = database.table.bind(database);
    this.query = database.query.bind(database);
  }

  async insert(jobs: readonly Job[], delay: number): Promise<void> {
    const columns = [({ id }: Job) => id, ({ queue }: Job) => queue, rankOf, (job: Job) => JSON.stringify(job)];
    await this.database.call('send_jobs', [...columns.map((of) => jobs.map<Value>(of).join(SEPARATOR)), delay]);
  }

  async take(queue: string, max: number, acknowledged: readonly string[]): Promise<Omit<Delivery, 'ack'>[]> {
    const parameters = [queue, max, this.lease, acknowledged.join(SEPARATOR), `${this.isStore}`];
    const taken = await this.database.call<{ job: string; texts: string | null }>('take_jobs', parameters);
    return taken.map(({ job, texts }) => ({
      job: JSON.parse(job),
      texts: texts === null ? undefined : splitRows(texts),
    }));
  }

  listen(listener: (queue: string | undefined) => void): () => void {
    return this.database.notices.listen((notice) => {
      if (notice === undefined) listener(undefined);
      else if (notice.startsWith(SENT_TO)) listener(notice.slice(SENT_TO.length));
    });
  }

  diagnose(): Promise<Finding[]> {
    return this.database.diagnose('transport');
  }

  async close(): Promise<void> {
    if (!this.isStore) await this.database.close();
  }
}
