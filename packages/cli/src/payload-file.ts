/** Reads the payloads of `dispatch --file`: a JSON value on each line, or one JSON array. */

import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { LIMITS, OperantError, parseJson } from '@operant/core';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';

/** Spaces and escapes can make a line longer than the payload that it gives. */
const LONGEST_LINE = 8 * LIMITS.payloadBytes;
/** An array is parsed whole, where lines are streamed. */
const LONGEST_ARRAY = 64 * 1024 * 1024;

export interface FileEntry {
  readonly unit: 'line' | 'item';
  readonly number: number;
  /** About how many bytes of the file it stands for. */
  readonly bytes: number;
  /** Gives undefined for a blank line. It is not called for an entry that is skipped, which may be broken. */
  read(): { payload: unknown } | undefined;
}

/** `-` is standard input. A file that begins with a bracket is one array, unless it is named as JSON lines, or its first line is a whole value and others follow. */
export async function* entriesOf(path: string): AsyncGenerator<FileEntry> {
  /** The lines so far, for as long as they may be one array. */
  let held: string[] | undefined = /\.(?:jsonl|ndjson)$/i.test(path) ? undefined : [];
  let [number, heldBytes, filled, first] = [0, 0, 0, ''];
  for await (const raw of linesOf(path)) {
    number++;
    if (!held) {
      yield lineEntry(number, raw);
      continue;
    }
    held.push(raw);
    heldBytes += raw.length + 1;
    if (/^(?:\xef\xbb\xbf)?\s*$/.test(raw)) continue;
    if (++filled === 1) first = raw;
    if (filled === 1 ? !/^(?:\xef\xbb\xbf)?\s*\[/.test(raw) : filled === 2 && isWholeValue(first)) {
      yield* held.map((line, index) => lineEntry(index + 1, line));
      held = undefined;
    } else if (heldBytes > LONGEST_ARRAY) {
      const message =
        'The file is an array of more than 64 MB, which is the limit. Put one payload on each line, which has no limit.';
      throw new OperantError('LIMIT_EXCEEDED', message);
    }
  }
  if (!held || filled === 0) return;
  const items = parseArray(held.map((raw, index) => decode(index + 1, raw)).join('\n'));
  for (const [index, payload] of items.entries())
    yield { unit: 'item', number: index + 1, bytes: heldBytes / items.length, read: () => ({ payload }) };
}

/** Node's own error gives no line, and for some faults no position. */
function parseArray(text: string): unknown[] {
  try {
    return parseJson('The array', text) as unknown[];
  } catch (error) {
    const faults: ParseError[] = [];
    parse(text, faults, { disallowComments: true });
    const [fault] = faults;
    if (!fault) throw error;
    const lines = text.slice(0, fault.offset).split('\n');
    const place = `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
    throw new OperantError(
      'INVALID_PAYLOAD',
      `The array is not valid JSON at ${place} (${printParseErrorCode(fault.error)}).`,
    );
  }
}

function lineEntry(number: number, raw: string): FileEntry {
  const read = (): ReturnType<FileEntry['read']> => {
    if (raw.length > LONGEST_LINE) {
      const message = `Line ${number} is far longer than a payload may be. The file must have one JSON value on each line.`;
      throw new OperantError('LIMIT_EXCEEDED', message);
    }
    const text = decode(number, raw);
    if (/^\s*[[{]\s*$/.test(text)) {
      const message = `Line ${number} begins a value that goes on below. Put each payload on one line, or all in one array, in a file that is not named .jsonl.`;
      throw new OperantError('INVALID_PAYLOAD', message);
    }
    return text.trim() === '' ? undefined : { payload: parseJson(`Line ${number}`, text) };
  };
  return { unit: 'line', number, bytes: raw.length + 1, read };
}

function isWholeValue(raw: string): boolean {
  try {
    return !!lineEntry(1, raw).read();
  } catch {
    return false;
  }
}

/** Lines as bytes, one to a character, so that each can be decoded, and blamed, alone. */
function linesOf(path: string): AsyncIterable<string> {
  const input = Readable.from(asUtf8(path === '-' ? process.stdin : createReadStream(path)), {
    objectMode: false,
  }).setEncoding('latin1');
  const lines = createInterface({ input, crlfDelay: Infinity });
  let unbroken = 0;
  input.on('data', (chunk: string | Buffer) => {
    unbroken = /[\r\n]/.test(chunk as string) ? 0 : unbroken + chunk.length;
    // Ending the input hands over the line so far, which is then refused.
    if (unbroken > LONGEST_ARRAY) input.pause().emit('end');
  });
  return lines;
}

/** Windows PowerShell writes UTF-16, with a byte order mark. */
async function* asUtf8(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of chunks) {
    decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? 'utf-8');
    yield decoder.encoding === 'utf-8' ? chunk : Buffer.from(decoder.decode(chunk, { stream: true }));
  }
}

const UTF8 = new TextDecoder('utf-8', { fatal: true });

function decode(number: number, raw: string): string {
  try {
    if (!raw.includes('\0')) return UTF8.decode(Buffer.from(raw, 'latin1'));
  } catch {
    // Refused below, like the zero bytes of UTF-16 that has no byte order mark.
  }
  throw new OperantError('INVALID_PAYLOAD', `Line ${number} is not UTF-8. Save the file as UTF-8.`);
}
