import type { Runtime } from '../runtime.ts';
import { idIn, type Row } from '../state/row.ts';
import { enqueue, isQueuedIn } from '../state/transitions.ts';
import { inParts } from '../store/batcher.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry, Write } from '../store/contract.ts';
import { ifLocked } from '../store/locks.ts';
import { updateRow } from '../store/writes.ts';
import type { Job } from '../transport/contract.ts';
import { queueInJob } from '../transport/jobs.ts';
import { pack } from '../transport/packing.ts';
import type { Survey } from '../transport/survey.ts';
import { type Identity, type Ledger, LIMIT } from './ledger.ts';
import { type News, Review } from './review.ts';

export interface Office {
  readonly runtime: Runtime;
  readonly client: StoreClient;
  readonly survey: Survey;
  /** The ids of arrivals that the caller will run itself, in the job that they are in. */
  readonly kept: ReadonlySet<string>;
  /** Called for each commit that applied. */
  applied(reviews: readonly Review[], jobs: Job[]): void;
}

/** Groups that are written together can share jobs. After a lost race, fewer are. */
const GROUPS_TOGETHER = 96;

/** Reviews groups until each review has applied. */
export async function reviewAll(office: Office, all: readonly News[]): Promise<void> {
  for (let [open, together] = [all, GROUPS_TOGETHER]; open.length > 0; together = Math.ceil(together / 8)) {
    await office.survey.refresh();
    const reviews = await openReviews(office, open);
    const served = await serve(office.client, reviews);
    const attempts = [...inParts(served, together)].map(async (some) => ((await commit(office, some)) ? some : []));
    const applied = new Set((await Promise.all(attempts)).flat());
    open = reviews.filter((review) => !applied.has(review)).map(({ news }) => news);
    await Promise.all(open.map((news) => refreshArrivals(office.client, news)));
  }
}

async function openReviews({ runtime, client, survey }: Office, all: readonly News[]): Promise<Review[]> {
  const entries = (await client.store.entries(
    LIMIT,
    all.map(({ line }) => line),
  )) as (Entry<Ledger> | undefined)[];
  const now = client.clock.now();
  const reviews = all.flatMap((news, index) => {
    const identity = identityOf(runtime, entries[index]?.data, news.sample);
    return identity ? [new Review(news, entries[index], identity, now, runtime.settings.lease, survey.slots)] : [];
  });
  const check = async (review: Review, ids: string[]): Promise<void> =>
    review.check(await client.project(ids, (row) => review.standingOf(row)), client.clock.now());
  await Promise.all(reviews.map((review) => review.toCheck.length > 0 && check(review, review.toCheck)));
  return reviews;
}

/** A limit that a deploy has changed also applies to the operations that are stored already. */
function identityOf({ registry }: Runtime, stored: Identity | undefined, row: Row | undefined): Identity | undefined {
  const known =
    stored ??
    (row && {
      name: row.policy.name,
      group: row.ties?.group ?? null,
      limit: row.policy.limit ?? { concurrency: 1, rate: null },
      ofSchedule: !row.policy.limit,
    });
  if (!known) return undefined;
  const { name, group, limit, ofSchedule } = known;
  return { name, group, ofSchedule, limit: (!ofSchedule && registry.find(name)?.policy.limit) || limit };
}

/** Resolves to the reviews that saw their line as it is. Lines are read after entries, so a later arrival makes the write lose. */
async function serve(client: StoreClient, reviews: Review[]): Promise<Review[]> {
  const queries = reviews
    .map((review) => ({ review, line: review.news.line, limit: review.toServe }))
    .filter(({ limit }) => limit > 0);
  if (queries.length === 0) return reviews;
  const lines = (await client.store.lines(queries)).map((ranks) =>
    ranks.map((rank) => idIn(rank.slice(rank.lastIndexOf('\t') + 1))),
  );
  const unknown = queries.flatMap(
    ({ review }, index) => lines[index]?.filter((id) => !review.news.arrivals.has(id)) ?? [],
  );
  const found = unknown.length > 0 ? await client.readSome(unknown) : [];
  const rows = new Map(found.map((row, index) => [unknown[index], row]));
  const outdated = new Set<Review>();
  for (const [index, { review }] of queries.entries()) {
    const [ids, { arrivals }] = [lines[index] ?? [], review.news];
    const cut = ids.findIndex((id) => !arrivals.has(id) && !rows.has(id));
    const front = (cut < 0 ? ids : ids.slice(0, cut)).map((id) => arrivals.get(id) ?? rows.get(id));
    if (!review.serve(front, cut >= 0)) outdated.add(review);
  }
  return reviews.filter((review) => !outdated.has(review));
}

async function commit({ runtime, client, survey, kept, applied }: Office, reviews: Review[]): Promise<boolean> {
  const now = client.clock.now();
  const places = new Map(reviews.flatMap(({ placed }) => [...placed]));
  const group: Write[] = reviews.flatMap((review) => review.writes());
  const toSend: Row[] = [];
  for (const [row, place] of places) {
    if (kept.has(row.id) && row.job) group.push(updateRow(row, enqueue(row, row.job, now, place)));
    else toSend.push(row);
  }
  const jobs = pack(toSend, survey.demand(toSend.length, false)).map((rows) => {
    const { job, writes } = queueInJob(rows, now, runtime.settings.lease, (row) => places.get(row));
    group.push(...writes);
    return job;
  });
  await survey.announce(jobs.map(({ queue }) => queue));
  const noteLock = (): boolean => {
    if (reviews.length === 1) (reviews[0] as Review).news.isFrontLocked = true;
    return false;
  };
  // A review that serves nobody and still finds a lock has nothing left to leave out, so it waits.
  const writer = reviews.every(({ news }) => news.isFrontLocked) ? client : client.impatient;
  const won = group.length === 0 || (await writer.commit(group).catch(ifLocked(noteLock)));
  if (won) applied(reviews, jobs);
  return won;
}

async function refreshArrivals(client: StoreClient, { arrivals }: News): Promise<void> {
  const earlier = [...arrivals.values()];
  const rows = await client.project([...arrivals.keys()], (row) => row);
  for (const [index, { id, job, turn }] of earlier.entries()) {
    const row = rows[index];
    if (isQueuedIn(row, job as string) && row.turn === turn) arrivals.set(id, row);
    else arrivals.delete(id);
  }
}
