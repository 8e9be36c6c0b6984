import { chunk } from 'es-toolkit';
import { nextTurn } from '../../base/async/waiting.ts';
import { isStorable } from '../../base/input/checks.ts';
import { readList } from '../../commit/paged-list.ts';
import { dependencyStateOf } from '../../features/dependencies/index.ts';
import { latestOutcomes, type Schedule, type TickOutcome } from '../../features/recurring/index.ts';
import { SelectionEntries } from '../../features/selections/index.ts';
import { type ClassStats, queryStats, type StatsOptions } from '../../features/stats/index.ts';
import { type TimelineEntry, timelineOf } from '../../features/workflows/index.ts';
import { pagesOf, rowsOf } from '../../jobs/row-pages.ts';
import { explainWaiting } from '../../limits/explain.ts';
import type { StoredLimitChange } from '../../limits/overrides.ts';
import { storedChange } from '../../limits/overrides.ts';
import type { DeclaredLimit, LimitUsage } from '../../limits/overview.ts';
import { declaredLimits, limitsInUse, limitsOfRow } from '../../limits/overview.ts';
import { idIn, type Row, referenceTo, STATES, type State } from '../../model/row.ts';
import { isLookupByTag } from '../../model/terms.ts';
import { formatCursor, parseCursor } from '../../ports/cursor.ts';
import { type Action, readById } from '../control/actions.ts';
import { actOnReferences, type Refusal } from '../control/bulk.ts';
import { type Filter, matches, parseFilter } from '../inspection/filter.ts';
import type { AppParts } from '../parts/app-parts.ts';

export interface ScanOptions {
  readonly cursor?: string | undefined;
  /** How many rows the first read takes, for a caller that may need no more. */
  readonly firstRead?: number;
  /** Reads long payloads and all errors too. Default: the rows are skimmed. */
  readonly isWhole?: boolean;
}

export interface ScanPage {
  readonly rows: readonly Row[];
  /** How many rows were read to find them. */
  readonly scanned: number;
  /** Where a scan goes on after one of the rows. */
  cursorAfter(row: Row): string;
}

const IDS_AT_ONCE = 500;

/**
 * What the dashboard needs of an app beyond its public API: mainly reads that go through many operations, a page at a time.
 * The event loop turns between pages, since SQLite answers without letting it.
 */
export class Inspector {
  readonly selections: SelectionEntries;

  constructor(private readonly parts: AppParts) {
    this.selections = new SelectionEntries(parts.connections);
  }

  /** The store's time. */
  async now(): Promise<number> {
    return (await this.parts.connections.store()).clock.now();
  }

  /** The whole row, and its reason if only a feature can give that. */
  async row(id: string): Promise<{ row: Row; reason: string | undefined } | undefined> {
    const row = await readById(this.parts.connections, id);
    return row && { row, reason: (await explainWaiting(await this.parts.connections.store(), [row])).get(row) };
  }

  /** The rows that match, in the order of `list`. */
  async *scan(filter: Filter, { cursor, firstRead, isWhole }: ScanOptions = {}): AsyncGenerator<ScanPage, void> {
    const { driver, clock } = await this.parts.connections.store();
    const selection = parseFilter(filter, clock.now());
    // A skimmed row may lack its tags. If the tag is what the rows are looked up by, they have it. Running ones are not looked up.
    const isSkimmed = !isWhole && (selection.tag === undefined || isLookupByTag(selection));
    const checked = isSkimmed ? { ...selection, tag: undefined } : selection;
    const start = cursor === undefined ? undefined : parseCursor(cursor, STATES);
    for await (const { state, items } of pagesOf(
      driver,
      { ...selection, detail: isSkimmed ? 'skimmed' : 'whole' },
      start,
      firstRead,
    )) {
      const marks = new Map(items.map(({ row, mark }) => [row, mark]));
      yield {
        rows: [...marks.keys()].filter((row) => matches(row, state === 'running' ? selection : checked)),
        scanned: items.length,
        cursorAfter: (row) => formatCursor({ section: state, mark: marks.get(row) ?? { at: 0, key: '' } }),
      };
      await nextTurn();
    }
  }

  /** The rows of these ids that exist, skimmed unless `whole` is set. */
  async *read(ids: readonly string[], whole = false): AsyncGenerator<Row[], void> {
    const { driver } = await this.parts.connections.store();
    for (const some of chunk(ids, IDS_AT_ONCE)) {
      for await (const rows of rowsOf(driver, some, whole ? 'whole' : 'skimmed')) {
        yield rows;
        await nextTurn();
      }
    }
  }

  /** Those of the operations that one awaits, or that await it, that match. */
  async *linked(
    id: string,
    side: 'dependencies' | 'dependants',
    filter: Filter,
    isWhole: boolean,
  ): AsyncGenerator<Omit<ScanPage, 'cursorAfter'>> {
    const store = await this.parts.connections.store();
    const selection = parseFilter(filter, store.clock.now());
    const { after, dependants } = dependencyStateOf(
      isStorable(id) ? (await store.driver.read([id], 'skimmed'))[0] : undefined,
    );
    for await (const references of readList(store, side === 'dependencies' ? after : dependants)) {
      const wanted = new Set(references);
      for await (const rows of this.read([...wanted].map(idIn), isWhole || filter.tag !== undefined))
        yield {
          rows: rows.filter((row) => wanted.has(referenceTo(row)) && matches(row, selection)),
          scanned: rows.length,
        };
    }
  }

  /** With only the short values. */
  async *timeline(row: Row): AsyncGenerator<TimelineEntry & { isLong?: boolean }> {
    yield* timelineOf(await this.parts.connections.store(), row, false);
  }

  /** How many operations of a state are listed from each edge up to the next. */
  async histogram(state: State, edges: readonly number[]): Promise<number[]> {
    return (await this.parts.connections.store()).driver.reader.histogram(state, edges);
  }

  /** `app.stats`, with only the counts in each series. */
  async statsWithCounts(options: StatsOptions): Promise<ClassStats[]> {
    const { connections, registry } = this.parts;
    return queryStats(await connections.store(), await registry.discover(), options, false);
  }

  /** The classes of this app, each with the queue that it names. */
  async classes(): Promise<{ name: string; queue: string }[]> {
    return (await this.parts.registry.discover()).all.map(({ policy: { name, queue } }) => ({ name, queue }));
  }

  async latestOutcomes(schedules: readonly Schedule[]): Promise<(TickOutcome | undefined)[]> {
    const { driver } = await this.parts.connections.store();
    return latestOutcomes(
      driver,
      schedules.map(({ recentIds }) => recentIds),
    );
  }

  async declaredLimits(): Promise<DeclaredLimit[]> {
    return declaredLimits(await this.parts.registry.discover());
  }

  async limitChange(name: string, group: string | null): Promise<StoredLimitChange | undefined> {
    return storedChange(await this.parts.connections.store(), name, group);
  }

  async *limitsInUse(): AsyncGenerator<LimitUsage[]> {
    for await (const some of limitsInUse(await this.parts.connections.store())) {
      yield some;
      await nextTurn();
    }
  }

  async limitsOf(row: Row): Promise<LimitUsage[]> {
    return limitsOfRow(await this.parts.connections.store(), row);
  }

  /** Resolves to how many it applied to. `onRefusal` hears of each of the others. */
  act(references: readonly string[], action: Action, onRefusal: (refusal: Refusal) => void): Promise<number> {
    return this.parts.lifetime.call(() => actOnReferences(this.parts, references, action, onRefusal));
  }
}
