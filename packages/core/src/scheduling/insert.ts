import { isDeepStrictEqual } from 'node:util';
import { OperantError, show } from '../errors.ts';
import type { Row } from '../state/row.ts';
import { weighWrite } from '../store/client.ts';
import type { Group, RowWrite } from '../store/contract.ts';
import { insertRow } from '../store/writes.ts';
import { decode } from '../values/codec.ts';

/** The store, or the store within a user's transaction. */
export interface Target {
  read(ids: readonly string[]): Promise<(Row | undefined)[]>;
  /** Resolves to whether all of the writes applied. */
  commit(group: Group): Promise<boolean>;
  /** Rejects if there is no room for the rows. */
  admit?(rows: readonly Row[]): Promise<void>;
}

/** Stores new rows. Resolves to the rows that their ids already had, by id. */
export async function insert(target: Target, rows: readonly Row[]): Promise<Map<string, Row>> {
  const existing = new Map<string, Row>();
  const distinct = rows.length === 1 ? rows : await withoutRepeats(target, rows, existing);
  if (target.admit && distinct.length > 1) await target.admit(distinct);
  for (const pair of inPairs(chunks(distinct)))
    await Promise.all(pair.map((chunk) => insertChunk(target, chunk, existing)));
  return existing;
}

async function insertChunk(target: Target, chunk: RowWrite[], existing: Map<string, Row>): Promise<void> {
  let writes = chunk;
  while (writes.length > 0 && !(await target.commit(writes))) {
    const missing = await findMissing(
      target,
      writes.map((write) => write.after as Row),
      existing,
    );
    writes = missing.map(insertRow);
  }
}

/** Looks at the ids that the user chose before anything is stored, so that a conflict refuses the whole list. */
async function withoutRepeats(
  target: Target,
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
  const missing = new Set(await findMissing(target, [...chosen.values()], existing));
  return rows.filter((row) => row.id === row.position || missing.has(row));
}

async function findMissing(target: Target, rows: Row[], existing: Map<string, Row>): Promise<Row[]> {
  const stored = await target.read(rows.map((row) => row.id));
  return rows.filter((row, index) => {
    const found = stored[index];
    if (found) existing.set(row.id, checkSame(found, row));
    return !found;
  });
}

function checkSame(stored: Row, repeat: Row): Row {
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

/** Groups that each fill about one round trip. */
function* chunks(rows: readonly Row[]): Generator<RowWrite[]> {
  let chunk: RowWrite[] = [];
  let weight = 0;
  for (const row of rows) {
    const write = insertRow(row);
    chunk.push(write);
    weight += weighWrite(write);
    if (weight < 1) continue;
    yield chunk;
    [chunk, weight] = [[], 0];
  }
  if (chunk.length > 0) yield chunk;
}

/** Two at a time keep the server busy, and leave room for the calls of others. */
function* inPairs<T>(items: Iterable<T>): Generator<T[]> {
  let pair: T[] = [];
  for (const item of items) {
    if (pair.push(item) < 2) continue;
    yield pair;
    pair = [];
  }
  if (pair.length > 0) yield pair;
}
