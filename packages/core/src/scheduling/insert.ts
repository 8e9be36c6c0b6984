import { isDeepStrictEqual } from 'node:util';
import { OperantError, show } from '../errors.ts';
import type { Row } from '../state/row.ts';
import { type Access, BATCH_WRITES, weighWrite } from '../store/access.ts';
import { inParts, inRuns } from '../store/batcher.ts';
import type { Group } from '../store/contract.ts';
import { insertRow } from '../store/writes.ts';
import { decode } from '../values/codec.ts';
import type { Target } from './target.ts';

/** How a call's rows are stored. */
export interface Insertion {
  readonly target: Target;
  /** The writes that store these rows. */
  writesOf(rows: readonly Row[]): Group;
  /** Stores one that has a key. Resolves to the key's operation. */
  keyed(row: Row): Promise<Row>;
}

/** Stores new rows. Resolves to what stands in the place of those that were not stored as they are, by their ids. */
export async function insert({ target, writesOf, keyed }: Insertion, rows: readonly Row[]): Promise<Map<string, Row>> {
  const existing = new Map<string, Row>();
  const hasKey = (row: Row): boolean => row.ties?.key !== undefined;
  const keyless = !rows.some(hasKey);
  const distinct = rows.length === 1 && keyless ? rows : await withoutRepeats(target.access, rows, existing);
  const plain = keyless ? distinct : distinct.filter((row) => !hasKey(row));
  if (target.admit && plain.length > 1) await target.admit(plain);

  const insertChunk = async (chunk: Row[]): Promise<void> => {
    for (let missing = chunk; missing.length > 0; missing = await findMissing(target.access, missing, existing)) {
      if (await target.commit(writesOf(missing))) return;
    }
  };
  // Two at a time keep the server busy, and leave room for the calls of others.
  const chunks = [...inRuns(plain, (row) => weighWrite(insertRow(row)))];
  for (const pair of inParts(chunks, 2)) await Promise.all(pair.map(insertChunk));
  if (keyless) return existing;
  for (const part of inParts(distinct.filter(hasKey), BATCH_WRITES)) {
    await Promise.all(part.map(async (row) => existing.set(row.id, await keyed(row))));
  }
  return existing;
}

/** Looks at the ids that the user chose before anything is stored, so that a conflict refuses the whole list. */
async function withoutRepeats(
  access: Access,
  rows: readonly Row[],
  existing: Map<string, Row>,
): Promise<readonly Row[]> {
  const chosen = new Map<string, Row>();
  for (const row of rows) {
    if (row.id === row.position) continue;
    const first = chosen.get(row.id);
    if (first) existing.set(row.id, checkSame(first, row));
    else chosen.set(row.id, row);
  }
  if (chosen.size === 0) return rows;
  const missing = new Set(await findMissing(access, [...chosen.values()], existing));
  return rows.filter((row) => row.id === row.position || missing.has(row));
}

async function findMissing(access: Access, rows: Row[], existing: Map<string, Row>): Promise<Row[]> {
  const stored = await access.project(
    rows.map((row) => row.id),
    (found) => found,
  );
  return rows.filter((row, index) => {
    const found = stored[index];
    if (found) existing.set(row.id, checkSame(found, row));
    return !found;
  });
}

export function checkSame(stored: Row, repeat: Row): Row {
  const sameClass = stored.policy.name === repeat.policy.name;
  if (
    sameClass &&
    (stored.payload === repeat.payload || isDeepStrictEqual(decode(stored.payload), decode(repeat.payload)))
  ) {
    return stored;
  }
  const other = sameClass ? 'with another payload' : `of another class, ${stored.policy.name}`;
  const message = `The id ${show(stored.id)} already belongs to an operation ${other}. Use a new id for new work.`;
  throw new OperantError('ID_CONFLICT', message, { ids: [stored.id] });
}
