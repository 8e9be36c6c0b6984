import { isNotNil, range, sum } from 'es-toolkit';
import { defined, OperantError } from '../base/errors.ts';
import { newToken } from '../model/ids.ts';
import { DEFAULT_LANE, ownRetentionOf } from '../model/lanes.ts';
import type { EndState } from '../model/policy.ts';
import { DEFAULT_KEEP, END_STATES } from '../model/policy.ts';
import type { Row, State } from '../model/row.ts';
import { idIn } from '../model/row.ts';
import type { TermRange } from '../model/terms.ts';
import { expiredBy, idInTerm } from '../model/terms.ts';
import type { JobData } from '../ports/job-entry.ts';
import { JOB, jobKey, newJobId } from '../ports/job-entry.ts';
import type { Storage } from '../ports/storage.ts';
import { FIRST_JOB_NUMBER, LANES_IN_A_TAKE } from '../ports/storage.ts';
import type {
  DuePage,
  DueQuery,
  Entry,
  EntryPage,
  EntryQuery,
  IdPage,
  Mark,
  Reader,
  Store,
  TakenJob,
  Writer,
} from '../ports/store.ts';
import { NEVER } from './merge-lanes.ts';
import { policyFields } from './policy-fields.ts';
import { RowReader } from './row-reader.ts';
import { claimedHead, queuedStatus } from './row-text.ts';
import { RowWriter } from './row-writer.ts';

/** The store, on any storage. */
export class RowStore extends RowWriter implements Store {
  readonly reader: Reader;
  readonly within: Store['within'];
  readonly replicate: Store['replicate'];
  /** The takes whose replies did not arrive. Each may have queued rows that nobody knows of. */
  readonly #unanswered = new Map<string, number>();

  constructor(private readonly storage: Storage) {
    super(storage);
    this.reader = new RowReader(storage, this);
    const within = storage.within?.bind(storage);
    this.within = within && ((transaction): Writer => new RowWriter(within(transaction)));
    this.replicate = storage.replicate?.bind(storage);
  }

  now(): Promise<number> {
    return this.storage.now();
  }

  /** After a lost reply, the next call gives the jobs of the earlier one. Recovery would find them too, but only after a lease. */
  async takeDue(query: DueQuery): Promise<DuePage> {
    const isTaking = query.limit > 0;
    const adopted = isTaking && this.#unanswered.size > 0 ? await this.#adoptUnanswered() : [];
    if (adopted.length > 0) {
      const now = await this.now();
      return { jobs: adopted, now, next: now, timers: [] };
    }
    const takeId = newJobId(0);
    const noteUnanswered = (): unknown => isTaking && this.#unanswered.set(takeId, query.limit + LANES_IN_A_TAKE);
    try {
      const token = newToken();
      const claim = query.claim && {
        lease: query.claim.lease,
        head: claimedHead(token, query.claim.lease),
        policies: query.claim.policies.map(policyFields),
      };
      const page = await this.storage.take({ takeId, status: queuedStatus(token), ...query, claim });
      if (page !== 'repeated') return page;
    } catch (error) {
      noteUnanswered();
      throw error;
    }
    noteUnanswered();
    // Only an error tells the caller that it may have a claim which it does not know of.
    if (query.claim) throw new OperantError('UNAVAILABLE', 'The reply to a take was lost.');
    return this.takeDue(query);
  }

  async expired(limit: number): Promise<Row[]> {
    const { storage } = this;
    await storage.tidy?.();
    const now = await storage.now();
    const [own] = await storage.terms([expiredBy(now, limit)]);
    const ids = [...defined(own).map(idInTerm), ...(await this.#pastDefaultRetention(now, limit))].slice(0, limit);
    // One that was retried between the two reads has not ended, or has only just.
    const rows = await this.read(ids, 'bare');
    return rows.filter(
      (row): row is Row => !!row && (row.finishedAt ?? Infinity) <= now && ownRetentionOf(row) !== null,
    );
  }

  claims(lease?: string): Promise<Map<string, string[]>> {
    return this.storage.claims(lease);
  }

  terms(ranges: readonly TermRange[]): Promise<string[][]> {
    return this.storage.terms(ranges);
  }

  scan(kind: string, query: EntryQuery): Promise<EntryPage> {
    return this.storage.scan(kind, query);
  }

  ids(from: string | undefined): Promise<IdPage> {
    return this.storage.ids(from);
  }

  onScheduled(listener: (at: number, mayBeTimer: boolean) => void): () => void {
    return this.storage.onScheduled((hint) => listener(Math.abs(hint), hint <= 0));
  }

  async scrub(): Promise<string | undefined> {
    return this.storage.scrub?.();
  }

  async freeBytes(): Promise<number | undefined> {
    return this.storage.freeBytes?.();
  }

  close(): Promise<void> {
    return this.storage.close();
  }

  async #adoptUnanswered(): Promise<TakenJob[]> {
    const jobs: TakenJob[] = [];
    for (const [takeId, mostJobs] of this.#unanswered) {
      const ids = range(mostJobs).map((number) => takeId + (FIRST_JOB_NUMBER + number));
      const entries = await this.entries(
        JOB,
        ids.map((id) => jobKey({ id, origin: id })),
      );
      const found: TakenJob[] = [];
      for (const { at, data } of entries.filter(isNotNil) as Entry<JobData>[])
        found.push({ id: data.id, dueAt: at, ids: [...data.ids], texts: await this.textsOf(data.ids) });
      // Another call may have adopted them meanwhile.
      if (this.#unanswered.delete(takeId)) jobs.push(...found);
    }
    return jobs;
  }

  /** The oldest ids of the default lanes that are too old, or too many. */
  async #pastDefaultRetention(now: number, limit: number): Promise<string[]> {
    const { storage } = this;
    const states = END_STATES.filter((state) => DEFAULT_KEEP[state] !== null);
    const sizeOfLane = async (state: State): Promise<number> =>
      defined((await storage.histogram(state, [DEFAULT_LANE], [0, NEVER]))[0]);
    const surplus = storage.mostKept ? sum(await Promise.all(states.map(sizeOfLane))) - storage.mostKept : 0;
    const front = async (state: EndState): Promise<(Mark & { isOld: boolean })[]> => {
      const latest = now - defined(DEFAULT_KEEP[state]);
      const lanes = [{ lane: DEFAULT_LANE, mark: { at: -1, key: '' } }];
      const [marks = []] = await storage.range(state, {
        lanes,
        descending: false,
        bound: surplus > 0 ? NEVER : latest,
        limit,
      });
      return marks.map((mark) => ({ ...mark, isOld: mark.at <= latest }));
    };
    const oldest = (await Promise.all(states.map(front))).flat().sort((a, b) => a.at - b.at);
    return oldest.filter(({ isOld }, index) => isOld || index < surplus).map(({ key }) => idIn(key));
  }
}
