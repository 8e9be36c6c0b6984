import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import split from 'split2';
import { OperantError } from '../../base/errors.ts';
import { fault } from '../../ports/drivers/faults.ts';
import { Checksum, FILE_START, VERSION } from './lines.ts';

/** Well above the largest operation, with every character of it escaped. */
const LONGEST_LINE = 64 * 1024 * 1024;
const READ_AT_ONCE = 1024 * 1024;

/** Gives the texts of an export's lines, each once its checksum holds. It rejects at the first fault, and names its line. */
export async function* readExport(path: string): AsyncGenerator<string> {
  const refuse = (problem: string): OperantError => new OperantError('INVALID_FILE', `${path} ${problem}`);
  const checksum = new Checksum();
  let [number, hasBegun, hasEnded] = [0, false, false];
  /** A line whose checksum is wrong. It was cut if it has no end and no other follows. */
  let broken: { number: number; isWhole: boolean } | undefined;
  for await (const raw of linesOf(path, () => number + 1)) {
    number++;
    // This also drops a byte order mark.
    const text = raw.trim();
    if (text === '') continue;
    if (broken) throw refuse(damagedAt(broken.number));
    if (hasEnded) throw refuse(`goes on at line ${number}, after the end of the export. Import one export at a time.`);
    if (!hasBegun) checkHeader(text, refuse);
    hasBegun = true;
    if (checksum.verify(text)) {
      hasEnded = text.startsWith('{"end"');
      yield text;
    } else broken = { number, isWhole: /"crc":"\w+"}$/.test(text) };
  }
  if (!hasBegun) throw refuse('is empty.');
  if (broken?.isWhole) throw refuse(damagedAt(broken.number));
  if (!hasEnded)
    throw refuse(
      `is cut off ${broken ? `in line ${broken.number}` : `after line ${number}`}. Copy it again, or export again.`,
    );
}

function damagedAt(number: number): string {
  return `is damaged at line ${number}: that line was changed, or one before it is missing. Copy it again, or export again.`;
}

function checkHeader(text: string, refuse: (problem: string) => OperantError): void {
  if (!text.startsWith(FILE_START))
    throw refuse(
      'is not a file of "operant export": line 1 is not its header. If it was compressed or saved in another encoding, undo that first.',
    );
  const version = Number(/"version":(\d+)/.exec(text)?.[1]);
  if (version > VERSION)
    throw new OperantError(
      'NEWER_FORMAT',
      `The export has version ${version}, and this Operant reads up to ${VERSION}. Upgrade Operant.`,
    );
}

async function* linesOf(path: string, nextNumber: () => number): AsyncGenerator<string> {
  let isOpen = false;
  try {
    if (!(await stat(path)).isFile())
      throw new Error('it is not a plain file, which an import needs in order to read it twice');
    const input = createReadStream(path, { highWaterMark: READ_AT_ONCE }).once('open', () => {
      isOpen = true;
    });
    yield* pipeline(input, split({ maxLength: LONGEST_LINE }), () => {});
  } catch (error) {
    throw fault('INVALID_FILE', `Cannot read ${isOpen ? `line ${nextNumber()} of ` : ''}${path}`, error);
  }
}
