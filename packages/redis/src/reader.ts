import {
  type Count,
  type Entry,
  type Finding,
  type Flow,
  hasEnded,
  idIn,
  JOB,
  type JobData,
  type Mark,
  type Page,
  type PageQuery,
  type Reader,
  type Row,
  type State,
} from '@operant/core';
import type { Keyspace } from './keyspace.ts';
import { DEFAULT_LANE } from './layout.ts';
import { HISTOGRAM } from './scripts/histogram.ts';
import { diagnoseRedis } from './server.ts';

const JOBS_AT_ONCE = 100;

interface Candidate {
  readonly id: string;
  readonly mark: Mark;
  /** For a queued operation, the job that it must still name. */
  readonly job?: string;
}

interface Candidates {
  readonly candidates: Candidate[];
  readonly next: Mark | undefined;
}

export class RedisReader implements Reader {
  constructor(private readonly keyspace: Keyspace) {}

  async page(query: PageQuery): Promise<Page> {
    const { state } = query;
    const { candidates, next } = await (state === 'queued'
      ? this.#queued(query)
      : state === 'running'
        ? this.#running(query)
        : this.#inLanes(query));
    const rows = await this.keyspace.rows(candidates.map(({ id }) => id));
    const items = candidates.flatMap(({ mark, job }, index) => {
      const row = rows[index];
      return row?.state === state && row.job === (job ?? null) ? [{ row, mark }] : [];
    });
    return { items, next };
  }

  async counts(): Promise<Count[]> {
    const { connection, prefix } = this.keyspace;
    const counts = Object.entries(await connection.call(connection.client.hgetall(`${prefix}counts`)));
    return counts.flatMap(([field, count]) => {
      const [state, queue, name] = field.split('\t') as [State, string, string];
      return count === '0' ? [] : [{ state, queue, name, count: Number(count) }];
    });
  }

  async flows(fromPeriod: number, toPeriod: number): Promise<Flow[]> {
    const { connection, prefix } = this.keyspace;
    const periods = Array.from({ length: toPeriod - fromPeriod + 1 }, (_, index) => fromPeriod + index);
    const tallies = await connection.call(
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

  /** Urgent jobs are recorded first, so among queued operations the earliest may lead any of the first jobs. */
  async earliest(state: State, queue: string): Promise<number> {
    const jobs =
      state === 'queued' ? ((await this.keyspace.scan(JOB, { limit: JOBS_AT_ONCE })) as Entry<JobData>[]) : [];
    const leaders = jobs.flatMap(({ data }) => (data.queue === queue ? data.ids.slice(0, 1) : []));
    const rows = await this.keyspace.rows(leaders);
    const isWanted = (row: Row | undefined): row is Row => row?.state === state && row.policy.queue === queue;
    let page: Page | undefined;
    do {
      page = await this.page({ state, queue, after: page?.next, limit: page ? JOBS_AT_ONCE : 8 });
      rows.push(...page.items.map(({ row }) => row).filter(isWanted));
    } while (page.next && !page.items.some(({ row }) => isWanted(row)));
    return Math.min(...rows.filter(isWanted).map((row) => row.shouldRunAt));
  }

  async #inLanes({ state, after, limit, queue, from, to }: PageQuery): Promise<Candidates> {
    const { connection, prefix } = this.keyspace;
    const lanes = await connection.call(connection.client.zrange(`${prefix}lanes:${state}`, '0', '-1'));
    const mayMatch = (lane: string): boolean =>
      state !== 'scheduled' || queue === undefined || lane.endsWith(`:${queue}`) || lane.startsWith('unknown:');
    const keys = [DEFAULT_LANE, ...lanes].filter(mayMatch).map((lane) => `lane:${state}:${lane}`);
    const descending = hasEnded(state);
    const start = descending && to !== undefined ? to + 1 : descending ? undefined : from;
    const mark = after ?? (start === undefined ? undefined : { at: start, key: '' });
    const marks = await this.keyspace.range(keys, { descending, after: mark, bound: descending ? from : to, limit });
    const candidates = marks.map((found) => ({ id: idIn(found.key), mark: found }));
    return { candidates, next: marks[limit - 1] };
  }

  /** There are no more of these than there are slots. */
  async #running({ after, limit }: PageQuery): Promise<Candidates> {
    const ids = [...(await this.keyspace.claims()).values()].flat().filter((id) => !after || id > after.key);
    const candidates = ids
      .sort()
      .slice(0, limit)
      .map((id) => ({ id, mark: { at: 0, key: id } }));
    return { candidates, next: ids.length > limit ? candidates.at(-1)?.mark : undefined };
  }

  /** Through the entries of their jobs. A mark's key is the job's id and how many of its members were read. */
  async #queued({ after, limit, queue }: PageQuery): Promise<Candidates> {
    const [job = '', offset] = after?.key.split('/') ?? [];
    const jobLimit = Math.min(limit, JOBS_AT_ONCE);
    const later = await this.keyspace.scan(JOB, { after: after && { at: after.at, key: job }, limit: jobLimit });
    const [resumed] = after ? await this.keyspace.entries(JOB, [job]) : [];
    const candidates: Candidate[] = [];
    for (const { key, at, data } of [...(resumed ? [resumed] : []), ...later] as Entry<JobData>[]) {
      if (queue !== undefined && data.queue !== queue) continue;
      for (let index = key === job ? Number(offset) : 0; index < data.ids.length; index++) {
        const mark = { at, key: `${key}/${index + 1}` };
        candidates.push({ id: data.ids[index] as string, mark, job: data.origin });
        if (candidates.length === limit) return { candidates, next: mark };
      }
    }
    const last = later[jobLimit - 1] as Entry<JobData> | undefined;
    return { candidates, next: last && { at: last.at, key: `${last.key}/${last.data.ids.length}` } };
  }
}
