import { isDeepStrictEqual } from 'node:util';
import { chunk, partition } from 'es-toolkit';
import { chunkByWeight } from '../../base/async/chunk-by-weight.ts';
import { defined, OperantError, show } from '../../base/errors.ts';
import { decode } from '../../base/values/codec.ts';
import { BATCH_WRITES, weighWrite } from '../../commit/batching.ts';
import type { Row } from '../../model/row.ts';
import { groupLaneOf } from '../../model/row.ts';
import type { Draft } from '../../model/transitions.ts';
import type { Insertion } from '../../ports/feature.ts';
import type { Transaction } from '../../ports/store.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { insertRow } from '../../ports/writes.ts';

/** Where a call's rows go. */
export interface Target {
  readonly access: StoreAccess;
  /** Resolves to whether all of the writes applied. */
  commit(transaction: Transaction): Promise<boolean>;
  /** Rejects if there is no room for all the rows, before any is stored. */
  checkRoom?(rows: readonly Row[]): Promise<void>;
}

/**
 * Stores new rows, and resolves to the stored row for each. Where an id is in use already, that is the existing
 * operation. `onWritten` hears of each row that this call wrote.
 */
export async function insertRows(insertion: Insertion, target: Target, onWritten: (row: Row) => void): Promise<Row[]> {
  const { rows, access } = insertion;
  /** By id, the existing or rewritten row that is returned in the place of a new one. */
  const replacements = new Map<string, Row>();
  /** The tokens of rows that this call wrote in the place of those that it was given. */
  const rewritten = new Set<string>();

  // One row alone needs no look for its id first, because its insert finds a repeat.
  const isSimple = rows.length === 1 && !insertion.inserterOf(defined(rows[0]));
  const distinct = isSimple ? rows : await withoutRepeats(access, rows, replacements);
  const isAlone = (row: Row): boolean => insertion.inserterOf(row) !== undefined;
  const [alone, together] = partition(distinct, isAlone);
  if (together.length > 1) await target.checkRoom?.(together);

  const insertChunk = async (some: Row[]): Promise<void> => {
    for (let missing = some; missing.length > 0; missing = await findMissing(access, missing, replacements)) {
      if (await target.commit(insertion.writesFor(missing))) return;
    }
  };
  const insertTogether = async (some: readonly Row[]): Promise<void> => {
    const chunks = [...chunkByWeight(some, (row) => weighWrite(insertRow(row)))];
    // Two chunks at a time keep the server busy, and leave room for the calls of others.
    for (const pair of chunk(chunks, insertion.keepsOrder ? 1 : 2)) await Promise.all(pair.map(insertChunk));
  };

  const insertAlone = async (row: Row): Promise<void> => {
    let sameId: Row | undefined;
    // After a lost race the id may be in use: by another call, or by this one, if it applied and its reply was lost.
    const commit = async (transaction: Transaction): Promise<boolean> => {
      if (await target.commit(transaction)) return true;
      sameId = await access.readOne(row.id);
      return sameId !== undefined;
    };
    const outcome = await defined(insertion.inserterOf(row))(row, insertion.writesFor, commit);
    if (sameId) replacements.set(row.id, sameId.position === row.position ? sameId : checkSame(sameId, row));
    else if (outcome.row !== row) replacements.set(row.id, outcome.row);
    if (!sameId && outcome.written && outcome.row.token !== row.token) rewritten.add(outcome.row.token);
  };
  if (insertion.keepsOrder)
    for (const wave of inOrder(distinct, isAlone))
      await (isAlone(defined(wave[0])) ? Promise.all(wave.map(insertAlone)) : insertTogether(wave));
  else {
    await insertTogether(together);
    for (const part of chunk(alone, BATCH_WRITES)) await Promise.all(part.map(insertAlone));
  }

  return rows.map((row) => {
    const stored = (replacements.size > 0 && replacements.get(row.id)) || row;
    if (stored.token === row.token || rewritten.delete(stored.token)) onWritten(stored);
    return stored;
  });
}

/** Cuts rows into waves that are stored one after another: rows that are stored together, or rows of different lanes that are each stored alone. */
function inOrder(rows: readonly Row[], isAlone: (row: Row) => boolean): Row[][] {
  const waves: Row[][] = [];
  let lanes = new Set<string | undefined>();
  for (const row of rows) {
    const wave = waves.at(-1);
    const fits =
      wave &&
      isAlone(row) === isAlone(defined(wave[0])) &&
      !(isAlone(row) && (lanes.has(groupLaneOf(row)) || wave.length === BATCH_WRITES));
    if (fits) wave.push(row);
    else [lanes, waves[waves.length]] = [new Set(), [row]];
    lanes.add(groupLaneOf(row));
  }
  return waves;
}

/** Looks up the ids that the user chose before anything is stored, so that a conflict refuses the whole list. */
async function withoutRepeats(
  access: StoreAccess,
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

/** Resolves to the rows whose ids are free. The operations that have the other ids are added to `existing`. */
async function findMissing(access: StoreAccess, rows: Row[], existing: Map<string, Row>): Promise<Row[]> {
  const ids = rows.map((row) => row.id);
  const isTaken = await access.mapRows(
    ids,
    (found, index) => !!found && !!existing.set(found.id, checkSame(found, defined(rows[index]))),
  );
  return rows.filter((_, index) => !isTaken[index]);
}

/** Gives `stored` if `repeat` is the same work, and otherwise throws. */
export function checkSame<Stored extends Pick<Draft, 'id' | 'policy' | 'payload'>>(
  stored: Stored,
  repeat: Pick<Draft, 'policy' | 'payload'>,
): Stored {
  const sameClass = stored.policy.name === repeat.policy.name;
  const samePayload =
    stored.payload === repeat.payload || isDeepStrictEqual(decode(stored.payload), decode(repeat.payload));
  if (sameClass && samePayload) return stored;
  const other = sameClass ? 'with another payload' : `of another class, ${stored.policy.name}`;
  const message = `The id ${show(stored.id)} already belongs to an operation ${other}. Use a new id for new work.`;
  throw new OperantError('ID_CONFLICT', message, { ids: [defined(stored.id)] });
}
