import type { Changes, CountChange, EntryWrite, Move } from '@operant/core';
import { hasEnded, TOKEN_LENGTH } from '@operant/core';
import type { ClaimSetChanges, Value } from '../database.ts';
import type { EntryWritesByVerb } from '../entry-writes.ts';
import { entryWritesByVerb, expectedToken } from '../entry-writes.ts';
import type { Dialect, Position } from '../schema.ts';
import { COUNTED, indexTableOf, laneName, movedHead } from '../schema.ts';
import type { Statements } from './file.ts';

export const position: Position = (text, code) => `instr(${text}, char(${code}))`;

/** Applies changes within a transaction that is open. Returns false at the first condition that fails, and the caller then rolls back. */
export function applyChanges(
  file: Statements,
  table: Dialect['table'],
  changes: Changes,
  claims: ClaimSetChanges,
): boolean {
  /** Runs a statement for each item of the lists. Returns whether each run changed a row. */
  const forEach = (sql: string, first: readonly Value[], ...others: readonly (readonly Value[])[]): boolean => {
    if (first.length === 0) return true;
    const statement = file.prepare(sql);
    const values: Value[] = [];
    let changed = 0;
    for (let row = 0; row < first.length; row++) {
      values[0] = first[row] as Value;
      for (let column = 0; column < others.length; column++) values[column + 1] = others[column]?.[row] as Value;
      changed += statement.run(...values).changes;
    }
    return changed === first.length;
  };

  const { inserted, updated, deleted, replaced, valuesAdded } = changes;
  const rows = table('operation_rows');
  const hasToken = `id = ? AND substr(coalesce(head, body), 1, ${TOKEN_LENGTH}) = ?`;
  const moveSql = `UPDATE ${rows} SET head = ${movedHead(position, '?')} WHERE ${hasToken}`;
  const move = ({ front, ids, tokens }: Move): boolean =>
    forEach(moveSql, new Array(ids.length).fill(front), ids, tokens);
  const holds =
    forEach(
      `INSERT INTO ${rows} VALUES (?, nullif(?, ''), ?) ON CONFLICT DO NOTHING`,
      inserted.ids,
      inserted.heads,
      inserted.bodies,
    ) &&
    forEach(`UPDATE ${rows} SET head = ? WHERE ${hasToken}`, updated.heads, updated.ids, updated.tokens) &&
    changes.moves.every(move) &&
    forEach(`DELETE FROM ${rows} WHERE ${hasToken}`, deleted.ids, deleted.tokens) &&
    applyEntries(file, table('entry_rows'), changes.entries);
  if (!holds) return false;

  forEach(`UPDATE ${rows} SET body = ? WHERE id = ?`, replaced.bodies, replaced.ids);
  for (const { state, lane, references, times } of changes.lanesLeft) {
    const sql = `DELETE FROM ${table(indexTableOf(state))} WHERE at = ? AND lane = ? AND reference = ?`;
    forEach(sql, times, new Array(times.length).fill(laneName(state, lane)), references);
  }
  for (const { state, lane, queue, name, references, times } of changes.lanesEntered) {
    const [lanes, classes] = [laneName(state, lane), `${queue}\t${name}`].map((text) =>
      new Array(times.length).fill(text),
    ) as [string[], string[]];
    if (hasEnded(state)) forEach(`INSERT INTO ${table('ended_index')} VALUES (?, ?, ?)`, times, lanes, references);
    else forEach(`INSERT INTO ${table('pending_index')} VALUES (?, ?, ?, ?)`, times, lanes, references, classes);
  }
  forEach(`DELETE FROM ${table('terms')} WHERE term = ?`, changes.termsRemoved);
  forEach(`REPLACE INTO ${table('terms')} VALUES (?)`, changes.termsAdded);
  forEach(`DELETE FROM ${table('long_values')} WHERE key = ?`, changes.valuesRemoved);
  forEach(`REPLACE INTO ${table('long_values')} VALUES (?, ?)`, valuesAdded.keys, valuesAdded.texts);
  forEach(`DELETE FROM ${table('claims')} WHERE key = ?`, claims.removed);
  forEach(`REPLACE INTO ${table('claims')} VALUES (?, ?)`, claims.added.keys, claims.added.ids);
  addCounts(file, table, changes.period, changes.counts);
  return true;
}

export function addCounts(
  file: Statements,
  table: Dialect['table'],
  period: number,
  counts: readonly CountChange[],
): void {
  if (counts.length === 0) return;
  const statement = file.prepare(`INSERT INTO ${table('counters')} ${ADD_COUNTS}`);
  for (const { queue, name, byState, stored, ended } of counts)
    statement.run(period, ...byState, stored, ended, queue, name);
}

const ADD_COUNTS = `VALUES (?, ${COUNTED.map(() => '?').join(', ')}, ?, ?)
  ON CONFLICT DO UPDATE SET ${COUNTED.map((column) => `${column} = ${column} + excluded.${column}`).join(', ')}`;

export function applyEntries(file: Statements, table: string, writes: readonly EntryWrite[]): boolean {
  if (writes.length === 0) return true;
  const values = 'VALUES (:kind, :key, :token, :at, :data)';
  const named = 'kind = :kind AND key = :key';
  const statements: Record<keyof EntryWritesByVerb, string> = {
    insert: `INSERT INTO ${table} ${values} ON CONFLICT DO NOTHING`,
    update: `UPDATE ${table} SET token = :token, at = :at, data = :data WHERE ${named} AND token = :expected`,
    delete: `DELETE FROM ${table} WHERE ${named} AND token = :expected`,
    put: `REPLACE INTO ${table} ${values}`,
    drop: `DELETE FROM ${table} WHERE ${named}`,
  };
  for (const [verb, own] of Object.entries(entryWritesByVerb(writes)) as [keyof EntryWritesByVerb, EntryWrite[]][]) {
    const statement = file.prepare(statements[verb]);
    for (const write of own) {
      const { kind, key, before, after } = write;
      const parameters = {
        kind,
        key,
        expected: expectedToken(write),
        token: after?.token,
        at: after?.at,
        data: JSON.stringify(after?.data),
      };
      if (statement.run(parameters).changes === 0 && before !== 'any') return false;
    }
  }
  return true;
}
