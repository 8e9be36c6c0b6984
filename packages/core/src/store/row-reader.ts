import { chunk } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import { fixedLanesOf, permitLaneOf } from '../model/lanes.ts';
import type { State } from '../model/row.ts';
import { idIn } from '../model/row.ts';
import { isLookup, lookupRange, markOfTerm, type TermRange } from '../model/terms.ts';
import type { LaneQuery, Storage } from '../ports/storage.ts';
import type { Count, Finding, Flow, LaneFront, Mark, OldTransaction, Page, PageQuery, Reader } from '../ports/store.ts';
import { MOST_COUNTED } from '../ports/store.ts';
import { mergeLanes } from './merge-lanes.ts';
import type { RowWriter } from './row-writer.ts';

/** A read goes to no more lanes than this in one call, however many queues and priorities there are. */
const LANES_AT_ONCE = 200;
/** The lanes of one call share `MOST_COUNTED`, but each is counted at least this far. */
const LEAST_COUNTED = 500;

/** The reads for people: pages of operations, and counts. */
export class RowReader implements Reader {
  constructor(
    private readonly storage: Storage,
    private readonly writer: RowWriter,
  ) {}

  async page(query: PageQuery): Promise<Page> {
    const marks = await (isLookup(query) ? this.#lookUp(query) : this.#merge(query));
    const rows = await this.writer.read(
      marks.map(({ key }) => idIn(key)),
      query.detail,
    );
    return {
      items: rows.flatMap((row, index) => (row?.state === query.state ? [{ row, mark: defined(marks[index]) }] : [])),
      next: rows.length < marks.length || marks.length === query.limit ? marks[rows.length - 1] : undefined,
    };
  }

  counts(): Promise<Count[]> {
    return this.storage.counts();
  }

  flows(fromPeriod: number, toPeriod: number): Promise<Flow[]> {
    return this.storage.flows(fromPeriod, toPeriod);
  }

  async histogram(state: State, edges: readonly number[]): Promise<number[]> {
    const totals = edges.slice(1).map(() => 0);
    const lanesAtOnce = Math.ceil((10 * LANES_AT_ONCE) / edges.length);
    for (const lanes of chunk(await this.lanesOf(state), lanesAtOnce)) {
      const counts = await this.storage.histogram(state, lanes, edges);
      for (const [index, count] of counts.entries()) (totals[index] as number) += count;
    }
    return totals;
  }

  async lanesOf(state: State): Promise<string[]> {
    if (state === 'scheduled') return this.storage.scheduledLanes();
    const counts = state === 'waiting' ? await this.storage.counts() : [];
    return [...fixedLanesOf(state), ...counts.filter((count) => count.state === state).map(permitLaneOf)];
  }

  async firsts(state: State, all: readonly string[], until: number): Promise<Pick<LaneFront, 'lane' | 'first'>[]> {
    const firsts: Pick<LaneFront, 'lane' | 'first'>[] = [];
    for (const some of chunk(all, LANES_AT_ONCE)) {
      const lanes = some.map((lane) => ({ lane, mark: { at: -1, key: '' } }));
      const marks = await this.storage.range(state, { lanes, descending: false, bound: until, limit: 1 });
      firsts.push(...marks.flatMap(([first], index) => (first ? [{ lane: defined(some[index]), first }] : [])));
    }
    return firsts;
  }

  async fronts(state: State, lanes: readonly string[], until: number, calls: number = 1): Promise<LaneFront[]> {
    const firsts = await this.firsts(state, lanes, until);
    const most = Math.max(Math.ceil(MOST_COUNTED / (firsts.length * calls)), LEAST_COUNTED);
    const counts = await this.storage.countLanes(
      state,
      firsts.map(({ lane }) => lane),
      until,
      most,
    );
    return firsts.map((front, index) => ({
      ...front,
      count: defined(counts[index]),
      isLowerBound: counts[index] === most,
    }));
  }

  countTerms(range: Pick<TermRange, 'after' | 'before'>): Promise<number> {
    return this.storage.countTerms(range);
  }

  async oldTransaction(): Promise<OldTransaction | undefined> {
    return this.storage.oldTransaction?.();
  }

  diagnose(): Promise<Finding[]> {
    return this.storage.diagnose();
  }

  async #lookUp(query: PageQuery): Promise<Mark[]> {
    const { state, from, after: mark, limit } = query;
    // Queued operations share their terms with scheduled ones, but have all fallen due.
    const to = state === 'queued' ? Math.min(query.to ?? Infinity, await this.storage.now()) : query.to;
    const [terms = []] = await this.storage.terms([lookupRange(query, state, { from, to, mark, limit })]);
    return terms.map(markOfTerm);
  }

  async #merge(query: PageQuery): Promise<Mark[]> {
    const read = async (some: LaneQuery): Promise<Mark[][]> => {
      const pages: Mark[][] = [];
      for (const lanes of chunk(some.lanes, LANES_AT_ONCE))
        pages.push(...(await this.storage.range(query.state, { ...some, lanes })));
      return pages;
    };
    return mergeLanes(await this.lanesOf(query.state), query, read);
  }
}
