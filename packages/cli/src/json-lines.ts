import { createReadStream, statSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { type App, describeThrown, fault, LIMITS, OperantError, parseJson, type ScheduleItem } from '@operant/core';
import { count } from './output.ts';
import { ProgressBar } from './progress-bar.ts';

const BATCH_LINES = 1000;
const BATCH_BYTES = 4 * 1024 * 1024;
/** Spaces and escapes can make a line longer than the payload that it gives. */
const LONGEST_LINE = 8 * LIMITS.payloadBytes;

interface Line {
  readonly number: number;
  readonly payload: unknown;
}

/** Stores one operation for each line of JSON, in order, and stops at the first line that it cannot. */
export class LineImport {
  stored = 0;
  /** Every line before this one is stored, or blank. */
  #next: number;
  #batch: Line[] = [];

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
      let [number, bytes, flushedAt] = [0, 0, 0];
      for await (const raw of linesOf(path)) {
        bytes += raw.length + 1;
        if (++number < this.options.fromLine) continue;
        await this.#add(number, raw);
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

  async #add(number: number, raw: string): Promise<void> {
    try {
      const text = decode(number, raw);
      if (text.trim() !== '') this.#batch.push({ number, payload: parseJson(`Line ${number}`, text) });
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
        `Line ${bad.number}: ${describeThrown((error as Error).cause).message}`,
      );
    }
    this.stored += lines.length;
    this.#next = (lines.at(-1) as Line).number + 1;
  }

  #withOutcome(error: OperantError): OperantError {
    const before = `Stored ${count(this.stored, 'operation')}, from the lines before line ${this.#next}`;
    const rest = error.ids
      ? `Of the next ${count(error.ids.length, 'line')}, some may be stored, and none after them.`
      : `To go on from there, add --from-line ${this.#next}.`;
    // A bad line is no mistake in the command line.
    return new OperantError(
      error.code === 'INVALID_ARGUMENT' ? 'INVALID_PAYLOAD' : error.code,
      `${error.ids ? describeThrown(error.cause).message : error.message}\n${before}${error.ids ? '' : ', and nothing from that line on'}. ${rest}`,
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

/** Lines as bytes, one to a character, so that each can be decoded, and blamed, alone. */
function linesOf(path: string): AsyncIterable<string> {
  const input = (path === '-' ? process.stdin : createReadStream(path)).setEncoding('latin1');
  const lines = createInterface({ input, crlfDelay: Infinity });
  let unbroken = 0;
  input.on('data', (chunk: string | Buffer) => {
    unbroken = /[\r\n]/.test(chunk as string) ? 0 : unbroken + chunk.length;
    // Ending the input hands over the line so far, which is then refused.
    if (unbroken > LONGEST_LINE) input.pause().emit('end');
  });
  return lines;
}

const UTF8 = new TextDecoder('utf-8', { fatal: true });

function decode(number: number, raw: string): string {
  if (raw.length > LONGEST_LINE) {
    throw new OperantError(
      'LIMIT_EXCEEDED',
      `Line ${number} is far longer than a payload may be. The file must have one JSON value on each line.`,
    );
  }
  try {
    if (!raw.includes('\0')) return UTF8.decode(Buffer.from(raw, 'latin1'));
  } catch {
    // Refused below, like the zero bytes of UTF-16.
  }
  throw new OperantError('INVALID_PAYLOAD', `Line ${number} is not UTF-8. Save the file as UTF-8.`);
}
