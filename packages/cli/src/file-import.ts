import { statSync } from 'node:fs';
import { type App, describeThrown, fault, OperantError, type ScheduleItem } from '@operant/core';
import { count } from './output.ts';
import { entriesOf, type FileEntry } from './payload-file.ts';
import { ProgressBar } from './progress-bar.ts';

const BATCH_LINES = 1000;
const BATCH_BYTES = 4 * 1024 * 1024;

interface Line {
  readonly number: number;
  readonly payload: unknown;
}

/** Stores one operation for each line of a file or item of its array, in order, and stops at the first that it cannot. */
export class FileImport {
  stored = 0;
  /** Every line before this one is stored, or blank. */
  #next: number;
  #batch: Line[] = [];
  #hasBegun = false;
  #unit: FileEntry['unit'] = 'line';

  constructor(
    private readonly app: App,
    private readonly name: string,
    private readonly item: ScheduleItem<unknown>,
    private readonly options: { readonly fromLine: number; readonly maxPending: number | undefined },
  ) {
    this.#next = options.fromLine;
  }

  /** `-` is standard input. */
  async run(path: string): Promise<void> {
    // Before any line is blamed, this finds a name that is unknown or a store that is down.
    await this.app.scheduleMany(this.name, []);
    const bar = new ProgressBar();
    const size = path === '-' ? undefined : sizeOf(path);
    try {
      let [bytes, flushedAt] = [0, 0];
      for await (const entry of entriesOf(path)) {
        [this.#unit, this.#hasBegun] = [entry.unit, true];
        bytes += entry.bytes;
        if (entry.number < this.options.fromLine) continue;
        await this.#add(entry);
        if (this.#batch.length < BATCH_LINES && bytes - flushedAt < BATCH_BYTES) continue;
        await this.#flush();
        flushedAt = bytes;
        bar.show(size ? bytes / size : undefined, `${count(this.stored, 'operation')} stored`);
      }
      await this.#flush();
    } catch (error) {
      throw error instanceof OperantError ? this.#withOutcome(error) : error;
    } finally {
      bar.clear();
    }
  }

  async #add({ number, read }: FileEntry): Promise<void> {
    try {
      const found = read();
      if (found) this.#batch.push({ number, ...found });
    } catch (error) {
      await this.#flush();
      this.#next = number;
      throw error;
    }
  }

  async #flush(): Promise<void> {
    const lines = this.#batch.splice(0);
    if (lines.length === 0) return;
    this.#next = (lines[0] as Line).number;
    try {
      await this.app.scheduleMany(
        this.name,
        lines.map(({ payload }) => ({ ...this.item, payload })),
        { maxPending: this.options.maxPending },
      );
    } catch (error) {
      const bad = error instanceof OperantError && error.index !== undefined ? lines[error.index] : undefined;
      if (!bad) throw error;
      this.#batch = lines.filter((line) => line.number < bad.number);
      await this.#flush();
      this.#next = bad.number;
      throw new OperantError(
        'INVALID_PAYLOAD',
        `${this.#unit === 'line' ? 'Line' : 'Item'} ${bad.number}: ${describeThrown((error as Error).cause).message}`,
      );
    }
    this.stored += lines.length;
    this.#next = (lines.at(-1) as Line).number + 1;
  }

  #withOutcome(error: OperantError): OperantError {
    // A bad line is no mistake in the command line.
    const code = error.code === 'INVALID_ARGUMENT' ? 'INVALID_PAYLOAD' : error.code;
    if (!this.#hasBegun || (this.#next === 1 && !error.ids))
      return new OperantError(code, `${error.message}\nNothing was stored.`);
    const before = `Stored ${count(this.stored, 'operation')}, from the ${this.#unit}s before ${this.#unit} ${this.#next}`;
    const rest = error.ids
      ? `Of the next ${count(error.ids.length, this.#unit)}, some may be stored, and none after them.`
      : `To go on from there, add --from-line ${this.#next}.`;
    return new OperantError(
      code,
      `${error.ids ? describeThrown(error.cause).message : error.message}\n${before}${error.ids ? '' : `, and nothing from that ${this.#unit} on`}. ${rest}`,
    );
  }
}

function sizeOf(path: string): number {
  try {
    if (statSync(path).isDirectory()) throw new Error('it is a folder');
    return statSync(path).size;
  } catch (error) {
    throw fault('INVALID_ARGUMENT', `Cannot read ${path}`, error);
  }
}
