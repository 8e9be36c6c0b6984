import { mean, meanBy, uniq } from 'es-toolkit';
import { defined, OperantError, show } from '../../base/errors.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { SCHEDULE } from '../../features/recurring/index.ts';
import { noteImport } from '../../jobs/unfinished-import.ts';
import { revise } from '../../model/next-row.ts';
import { hasEnded, type Row } from '../../model/row.ts';
import { annotate, halt, hold } from '../../model/transitions.ts';
import type { EntryTransfer } from '../../ports/feature.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import { mapRows, READ_BYTES } from '../../ports/read-budget.ts';
import type { NewEntry } from '../../ports/store.ts';
import { putEntry } from '../../ports/writes.ts';
import { checkRoom, FIELD_BYTES, indexBytesOf } from '../../store/footprint.ts';
import { upgradeEntry } from '../../store/older-rows.ts';
import { exportedKinds } from './entry-kinds.ts';
import { readExport } from './file-reader.ts';
import { type Header, type Line, rowIn } from './lines.ts';
import { checkTransfer, type TransferOptions } from './options.ts';
import { describeProcesses, liveProcesses } from './processes.ts';

export interface ImportReport {
  /** How many operations and schedules this call has added. */
  operations: number;
  schedules: number;
  /** How many operations the store had already, as from an earlier try. They stay as they are there. */
  existing: number;
  /** How many things were left out, because the store has another operation with that id or key, or another value of that setting. */
  conflicts: number;
  /** The first 100 of those, in words. */
  readonly conflicting: string[];
}

const MOST_NAMED = 100;
const SAMPLED = 200;

/** The whole file is checked before anything is written, so a damaged one changes nothing. */
export async function importFrom(
  store: StoreGateway,
  features: FeatureSet,
  file: string,
  options: TransferOptions,
): Promise<ImportReport> {
  checkTransfer('import()', file, options);
  await refuseLiveProcesses(store);
  const { total, bytes, sample } = await checkFile(file, options).catch((error: unknown) => {
    if (error instanceof OperantError) error.message += '\nNothing was imported.';
    throw error;
  });
  await checkRoomFor(store, total, bytes, sample);
  await noteImport(store, 'begun');
  await refuseLiveProcesses(store);
  const importer = new Importer(store, exportedKinds(features));
  let done = 0;
  let writing = Promise.resolve();
  // The next part is parsed while one is written.
  for await (const lines of partsOf(file)) {
    await writing;
    writing = importer.add(lines).then((count) => {
      done += count;
      options.onProgress?.({ phase: 'copying', done, total });
    });
    writing.catch(() => {});
  }
  await writing;
  await noteImport(store, 'ended');
  return importer.report;
}

async function refuseLiveProcesses(store: StoreGateway): Promise<void> {
  const processes = await liveProcesses(store);
  if (processes.length === 0) return;
  const message = `An import needs all Operators and workers of this store stopped, since they would run a workflow before its parts have arrived. Running now: ${describeProcesses(processes)}. One that was killed counts until its lease has lapsed.`;
  throw new OperantError('WRONG_STATE', message);
}

/** Resolves to how many operations the file has, about how much memory its lines take, and some of its rows. */
async function checkFile(
  file: string,
  { onProgress }: TransferOptions,
): Promise<{ total: number; bytes: number; sample: Row[] }> {
  let header: Header | undefined;
  let [total, bytes] = [0, 0];
  const sample: Row[] = [];
  for await (const text of readExport(file)) {
    header ??= JSON.parse(text) as Header;
    bytes += text.length + FIELD_BYTES;
    if (!text.startsWith('{"operation"')) continue;
    if (total % Math.ceil(header.operations / SAMPLED) === 0)
      sample.push(revise(rowIn(JSON.parse(text)), { payload: '', result: null }));
    if (++total % BATCH_WRITES === 0) onProgress?.({ phase: 'checking', done: total, total: header.operations });
  }
  return { total, bytes, sample };
}

/** What the store has already, as from an earlier try, needs no room. */
async function checkRoomFor(
  { driver }: StoreGateway,
  total: number,
  bytes: number,
  sample: readonly Row[],
): Promise<void> {
  const free = await driver.freeBytes?.();
  if (free === undefined || sample.length === 0) return;
  const isNew = await mapRows(
    driver,
    sample.map(({ id }) => id),
    (row) => Number(!row),
    'skimmed',
  );
  checkRoom('The import', mean(isNew) * (bytes + total * meanBy(sample, indexBytesOf)), free);
}

async function* partsOf(file: string): AsyncGenerator<Line[]> {
  let [lines, bytes]: [Line[], number] = [[], 0];
  for await (const text of readExport(file)) {
    bytes += text.length;
    if (lines.push(JSON.parse(text)) < 2 * BATCH_WRITES && bytes < READ_BYTES / 2) continue;
    yield lines;
    [lines, bytes] = [[], 0];
  }
  yield lines;
}

class Importer {
  readonly report: ImportReport = { operations: 0, schedules: 0, existing: 0, conflicts: 0, conflicting: [] };
  /** The ids of operations that are yet to be added, and whose key an unfinished operation of this store has. */
  readonly #contested = new Set<string>();

  constructor(
    private readonly store: StoreGateway,
    private readonly kinds: ReadonlyMap<string, EntryTransfer>,
  ) {}

  /**
   * An operation is written after its entries, so one that is in the store is whole, and its entries are left alone.
   * Resolves to how many operations the lines have.
   */
  async add(lines: readonly Line[]): Promise<number> {
    const entries = lines.filter((line) => 'entry' in line);
    const rows = lines.filter((line) => 'operation' in line).map(rowIn);
    const stored = await this.#positionsOf(uniq(entries.flatMap(({ of }) => of ?? [])));
    await Promise.all(
      entries.map(({ entry, of }) => (of !== undefined && stored.has(of)) || this.#addEntry(upgradeEntry(entry), of)),
    );

    const insert = (row: Row): Promise<boolean> =>
      this.store.commit([{ key: row.id, before: undefined, after: this.#heldIfContested(row), isCopy: true }]);
    const added = await Promise.all(rows.map(insert));
    const others = rows.filter((_, index) => !added[index]);
    const positions = await this.#positionsOf(others.map(({ id }) => id));
    this.report.operations += rows.length - others.length;
    for (const { id, position } of others) {
      if (positions.get(id) === position) this.report.existing++;
      else this.#noteConflict(`the operation ${show(id)}`);
    }
    return rows.length;
  }

  async #addEntry(entry: NewEntry, of: string | undefined): Promise<void> {
    const { store } = this;
    const rules = this.kinds.get(entry.kind);
    if (await store.commit([putEntry(entry, undefined)])) {
      if (entry.kind === SCHEDULE) this.report.schedules++;
      return;
    }
    if (!rules?.merge && !rules?.conflict) return;
    const [stored, imported] = [await store.entry<never>(entry.kind, entry.key), entry.data as never];
    const merged = stored && rules.merge && putEntry({ ...stored, data: rules.merge(stored.data, imported) }, stored);
    if (!stored || (merged && !(await store.commit([merged])))) return this.#addEntry(entry, of);
    const rivals = rules.rivals?.(stored.data, imported) ?? [];
    if ((await store.mapReferenced(rivals, (row) => !!row && !hasEnded(row.state))).includes(true))
      this.#contested.add(defined(of));
    const conflict = rules.conflict?.(stored, imported);
    if (conflict) this.#noteConflict(conflict);
  }

  #heldIfContested(row: Row): Row {
    if (!this.#contested.delete(row.id) || hasEnded(row.state)) return row;
    this.#noteConflict(
      `the key of the operation ${show(row.id)}. That operation was imported as held: cancel it, or cancel the other and unhold it`,
    );
    const reason =
      'It was imported while another operation had its key. Cancel one of the two, and release this one if it is to run.';
    return annotate(hold(row) ?? halt(row, reason), { reason });
  }

  /** By id, for those of the operations that the store has. */
  async #positionsOf(ids: readonly string[]): Promise<Map<string, string>> {
    const found = await mapRows(
      this.store.driver,
      ids,
      (row) => (row ? [[row.id, row.position] as const] : []),
      'skimmed',
    );
    return new Map(found.flat());
  }

  #noteConflict(description: string): void {
    if (this.report.conflicts++ < MOST_NAMED) this.report.conflicting.push(description);
  }
}
