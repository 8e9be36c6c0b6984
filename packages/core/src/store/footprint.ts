/** About how much memory rows take in a Redis, so that an upgrade or an import can check for room before it begins. */

import { sumBy } from 'es-toolkit';
import { OperantError } from '../base/errors.ts';
import type { Row } from '../model/row.ts';
import { termsOf } from '../model/terms.ts';

/** What Redis needs beside the text itself, for a field of a hash and for a member of a sorted set. */
export const FIELD_BYTES = 90;
const MEMBER_BYTES = 130;
/** For the error of a sample, and for Redis's tables, which double as they grow. */
const MARGIN = 1.2;

/** What is kept of a row beside its own text: its terms, a head of its own, and an entry for each error and log line. */
export function indexBytesOf(row: Row): number {
  const history = row.errors.length + row.logs.length;
  return (
    sumBy(termsOf(row), (term) => term.length + MEMBER_BYTES) + FIELD_BYTES + history * (FIELD_BYTES + MEMBER_BYTES)
  );
}

/** A full Redis refuses every dispatch. `free` is undefined if it has no limit. */
export function checkRoom(subject: string, needed: number, free: number | undefined): void {
  if (free === undefined || needed * MARGIN <= free) return;
  const megabytes = (bytes: number): string => `${Math.max(Math.ceil(bytes / 2 ** 20), 0)} MB`;
  const message = `${subject} needs about ${megabytes(needed * MARGIN)} more of Redis's memory, and maxmemory leaves ${megabytes(free)}. Nothing was changed. Raise maxmemory, or delete ended operations, and try again.`;
  throw new OperantError('LIMIT_EXCEEDED', message);
}
