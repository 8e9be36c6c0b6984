import type { Row } from '../state/row.ts';
import type { Entry, Mark, Page, PageQuery, Store } from '../store/contract.ts';
import { JOB, type JobData } from '../transport/jobs.ts';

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

/** A page of any state. Queued operations are found through their jobs, and running ones through their claims. */
export async function pageOf(store: Store, query: PageQuery): Promise<Page> {
  const { state } = query;
  if (state !== 'queued' && state !== 'running') return store.reader.page(query);
  const { candidates, next } = await (state === 'queued' ? inJobs(store, query) : claimed(store, query));
  const rows = await store.read(candidates.map(({ id }) => id));
  const items = candidates.flatMap(({ mark, job }, index) => {
    const row = rows[index];
    return row?.state === state && row.job === (job ?? null) ? [{ row, mark }] : [];
  });
  return { items, next };
}

/** The earliest time of a queue's operations in that state, or Infinity. */
export async function earliestOf(store: Store, state: 'scheduled' | 'queued', queue: string): Promise<number> {
  // Urgent jobs are recorded first, so among queued operations the earliest may lead any of the first jobs.
  const jobs = state === 'queued' ? ((await store.scan(JOB, { limit: JOBS_AT_ONCE })) as Entry<JobData>[]) : [];
  const rows = await store.read(jobs.flatMap(({ data }) => (data.queue === queue ? data.ids.slice(0, 1) : [])));
  const isWanted = (row: Row | undefined): row is Row => row?.state === state && row.policy.queue === queue;
  let page: Page | undefined;
  do {
    page = await pageOf(store, { state, queue, after: page?.next, limit: page ? JOBS_AT_ONCE : 8 });
    rows.push(...page.items.map(({ row }) => row).filter(isWanted));
  } while (page.next && !page.items.some(({ row }) => isWanted(row)));
  return Math.min(...rows.filter(isWanted).map((row) => row.shouldRunAt));
}

/** There are no more of these than there are slots. */
async function claimed(store: Store, { after, limit }: PageQuery): Promise<Candidates> {
  const ids = [...(await store.claims()).values()].flat().filter((id) => !after || id > after.key);
  const candidates = ids
    .sort()
    .slice(0, limit)
    .map((id) => ({ id, mark: { at: 0, key: id } }));
  return { candidates, next: ids.length > limit ? candidates.at(-1)?.mark : undefined };
}

/** A mark's key is the job's id and how many of its members were read. */
async function inJobs(store: Store, { after, limit, queue }: PageQuery): Promise<Candidates> {
  const [job = '', offset] = after?.key.split('/') ?? [];
  const jobLimit = Math.min(limit, JOBS_AT_ONCE);
  const later = await store.scan(JOB, { after: after && { at: after.at, key: job }, limit: jobLimit });
  const [resumed] = after ? await store.entries(JOB, [job]) : [];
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
