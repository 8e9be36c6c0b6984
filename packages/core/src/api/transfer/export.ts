/**
 * Redis cannot give a snapshot, and a parent that was read before its child changed would not go on
 * correctly. So an export reads every row's token again at the end, and fails unless all are as they were.
 */

import { crc32 } from 'node:zlib';
import { isNotNil, sumBy } from 'es-toolkit';
import { chunkByWeight } from '../../base/async/chunk-by-weight.ts';
import { defined, OperantError } from '../../base/errors.ts';
import { FOLLOW_UP } from '../../commit/follow-ups.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { PAGE, pagesIn } from '../../commit/paged-list.ts';
import { SCHEDULE } from '../../features/recurring/index.ts';
import { everyRow } from '../../jobs/row-pages.ts';
import { refuseDuringImport } from '../../jobs/unfinished-import.ts';
import type { Row } from '../../model/row.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { NewEntry } from '../../ports/store.ts';
import { exportedKinds } from './entry-kinds.ts';
import { writeExport } from './file-writer.ts';
import { type EntryLine, FORMAT_NAME, type Line, lineOf, VERSION } from './lines.ts';
import { checkTransfer, type TransferOptions } from './options.ts';
import { describeProcesses, liveProcesses } from './processes.ts';

export interface ExportReport {
  readonly operations: number;
  readonly schedules: number;
  /** The Operators and workers that are live on the exported store, in words. They go on with the work that is in the file. */
  readonly processes: readonly string[];
}

/** After this many rows the counts are compared, so that an export of a busy store fails early. */
const COMPARED_EVERY = 20_000;

export async function exportTo(
  store: StoreGateway,
  features: FeatureSet,
  file: string,
  options: TransferOptions,
): Promise<ExportReport> {
  checkTransfer('export()', file, options);
  const exporter = new Exporter(store, features, options);
  await refuseDuringImport(store);
  const counts = await countsOf(store);
  await writeExport(file, counts.total, exporter.lines(counts));
  return { operations: exporter.rows.count, schedules: exporter.schedules, processes: await liveProcesses(store) };
}

/** Stands for a set of rows as they were read, in whatever order. */
class Fingerprint {
  count = 0;
  sum = 0;

  add(rows: readonly Row[]): void {
    this.count += rows.length;
    for (const { id, token } of rows) this.sum = (this.sum + crc32(id + token)) % Number.MAX_SAFE_INTEGER;
  }
}

class Exporter {
  readonly rows = new Fingerprint();
  schedules = 0;

  constructor(
    private readonly store: StoreGateway,
    private readonly features: FeatureSet,
    private readonly options: TransferOptions,
  ) {}

  async *lines(counts: Counts): AsyncGenerator<Line[]> {
    const { store, options } = this;
    const { total } = counts;
    yield [
      {
        format: FORMAT_NAME,
        version: VERSION,
        exportedAt: new Date(store.clock.now()).toISOString(),
        operations: total,
      },
    ];
    let comparedAt = 0;
    for await (const rows of everyRow(store.driver, 'whole')) {
      this.rows.add(rows);
      yield* this.#entriesOf(rows.filter(({ features }) => features));
      yield rows.map(lineOf);
      options.onProgress?.({ phase: 'copying', done: this.rows.count, total });
      if (this.rows.count - comparedAt < COMPARED_EVERY) continue;
      comparedAt = this.rows.count;
      if ((await countsOf(store)).text !== counts.text) throw await this.#changed();
    }
    yield* this.#otherEntries();

    const again = new Fingerprint();
    for await (const rows of everyRow(store.driver, 'skimmed')) {
      again.add(rows);
      options.onProgress?.({ phase: 'checking', done: again.count, total });
    }
    if (again.count !== this.rows.count || again.sum !== this.rows.sum) throw await this.#changed();
    yield [{ end: true }];
  }

  async *#entriesOf(rows: readonly Row[]): AsyncGenerator<EntryLine[]> {
    const { store, features } = this;
    const holders = rows.map((row) => ({ row, pages: pagesIn(row.features).map((page) => ({ ...page, of: row.id })) }));
    for (const some of chunkByWeight(holders, ({ pages }) => sumBy(pages, ({ weight }) => weight))) {
      yield* this.#pages(some.flatMap(({ pages }) => pages));
      const read = async ({ row }: { row: Row }): Promise<EntryLine[]> =>
        (await features.entriesOf(store, row)).map((entry) => entryLine(entry, row.id));
      yield (await Promise.all(some.map(read))).flat();
    }
  }

  async *#pages(pages: readonly { key: string; weight: number; of?: string }[]): AsyncGenerator<EntryLine[]> {
    for (const some of chunkByWeight(pages, ({ weight }) => weight)) {
      const found = await this.store.driver.entries(
        PAGE,
        some.map(({ key }) => key),
      );
      yield found.map((entry, index) => entry && entryLine(entry, defined(some[index]).of)).filter(isNotNil);
    }
  }

  async *#otherEntries(): AsyncGenerator<EntryLine[]> {
    for (const [kind, rules] of exportedKinds(this.features)) {
      if (rules.belongsToOperation) continue;
      for await (const page of this.store.scan<never>(kind)) {
        if (kind === SCHEDULE) this.schedules += page.length;
        // A task can hold the lists of an operation that has been deleted.
        if (kind === FOLLOW_UP) yield* this.#pages(page.flatMap(({ data }) => pagesIn(data)));
        yield page.map((entry) => entryLine(rules.prepare?.(entry) ?? entry));
      }
    }
  }

  async #changed(): Promise<OperantError> {
    const processes = await liveProcesses(this.store);
    const running = processes.length > 0 ? ` Running now: ${describeProcesses(processes)}.` : '';
    const message = `Operations changed during the export, so it would not be consistent and was not written. Stop all Operators and workers, and whatever dispatches or sends messages, and export again.${running}`;
    return new OperantError('WRONG_STATE', message);
  }
}

function entryLine({ kind, key, at, data }: NewEntry, of?: string): EntryLine {
  return { entry: { kind, key, at, data }, of };
}

interface Counts {
  readonly total: number;
  /** Equal for equal counts of each class, queue and state. */
  readonly text: string;
}

async function countsOf(store: StoreGateway): Promise<Counts> {
  const counts = await store.driver.reader.counts();
  const texts = counts.map((own) => JSON.stringify(own));
  return { total: sumBy(counts, ({ count }) => count), text: texts.sort().join() };
}
