/**
 * The file of an export: a JSON object on each line. Users keep such files as backups, so this is a stored format.
 *
 *   { format, version, exportedAt, operations }   the first line
 *   { entry, of }                                 an entry. `of` is the id of the operation that it belongs to, which comes later.
 *   { operation }                                 a row, without the fields that are as in a new row
 *   { end }                                       the last line
 *
 * The last member of each is `crc`: the CRC-32 of what stands before that member, in this line and in all earlier ones.
 * So a line that was changed, lost or moved is found where it happened.
 */

import { crc32 } from 'node:zlib';
import { UNSENT } from '../../model/ids.ts';
import { unqueue } from '../../model/moves.ts';
import { newRow } from '../../model/next-row.ts';
import { DEFAULT_POLICY, decodePolicy, encodePolicy, type Policy } from '../../model/policy.ts';
import type { ReasonCode } from '../../model/row.ts';
import { NONE, type Row } from '../../model/row.ts';
import type { NewEntry } from '../../ports/store.ts';
import { upgradeRow } from '../../store/older-rows.ts';

export const FORMAT_NAME = 'operant export';
/** A file of version 2 has the same kinds of line as one of version 1, with the rows and entries of format 3. */
export const VERSION = 2;
/** How every version's file begins. */
export const FILE_START = `{"format":"${FORMAT_NAME}"`;

export interface Header {
  readonly format: typeof FORMAT_NAME;
  readonly version: number;
  readonly exportedAt: string;
  readonly operations: number;
}

export interface EntryLine {
  readonly entry: NewEntry;
  readonly of?: string | undefined;
}

export interface OperationLine {
  readonly operation: Partial<Omit<Row, 'policy'>> & {
    readonly id: string;
    readonly policy: Partial<Policy>;
    readonly permit?: ReasonCode;
  };
}

export type Line = Header | EntryLine | OperationLine | { readonly end: true };

/** The checksum that runs through a file. */
export class Checksum {
  #value = 0;

  /** Gives the text of a line. */
  seal(line: Line): string {
    const start = JSON.stringify(line).slice(0, -1);
    return start + this.#endingFor(start);
  }

  /** Whether this is the text that `seal` gave for the next line. */
  verify(text: string): boolean {
    const ending = this.#endingFor(text.slice(0, -',"crc":"12345678"}'.length));
    return text.endsWith(ending);
  }

  #endingFor(start: string): string {
    this.#value = crc32(start, this.#value);
    return `,"crc":"${this.#value.toString(16).padStart(8, '0')}"}`;
  }
}

const BLANK: Row = newRow({
  id: '',
  token: UNSENT,
  policy: DEFAULT_POLICY,
  position: '',
  payload: '',
  tags: NONE,
  trace: null,
  createdAt: 0,
  shouldRunAt: 0,
});

/** Jobs stay behind, so a queued operation goes as one whose job was lost. */
export function lineOf(stored: Row): OperationLine {
  const row = stored.state === 'queued' ? unqueue(stored) : stored;
  const operation: Record<string, unknown> = { id: row.id, state: row.state };
  for (const field in BLANK) {
    const value = row[field as keyof Row];
    if (value !== BLANK[field as keyof Row]) operation[field] = value;
  }
  operation.token = undefined;
  operation.policy = JSON.parse(encodePolicy(row.policy));
  if (row.position === row.id) operation.position = undefined;
  return { operation: operation as OperationLine['operation'] };
}

export function rowIn({ operation }: OperationLine): Row {
  const policy = decodePolicy(JSON.stringify(operation.policy));
  // A file of version 1 has the rows of format 2.
  const { permit, ...fields } = operation;
  const reasonCode = permit ?? operation.reasonCode ?? null;
  return upgradeRow(
    Object.assign(newRow(BLANK), fields, { policy, reasonCode, position: operation.position ?? operation.id }),
  );
}
