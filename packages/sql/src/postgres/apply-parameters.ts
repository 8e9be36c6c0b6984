import type { Changes, CountChange, EntryWrite, LaneChange, Move } from '@operant/core';
import { defined, SEPARATOR } from '@operant/core';
import type { ClaimSetChanges, Value } from '../database.ts';
import { entryWritesByVerb, expectedToken } from '../entry-writes.ts';
import { indexTableOf, laneName } from '../schema.ts';
import type { ApplyStatement } from './functions/apply.ts';
import { APPLY_STATEMENTS } from './functions/apply.ts';

/** Texts that a function is given as an array, each in a parameter of its own, which spares escaping and splitting them. */
export interface Columns {
  readonly columns: readonly string[];
}

/** The parameters of the SQL function `apply` that follow its first two, in the order of `APPLY_STATEMENTS`. */
export function applyParameters(changes: Changes, claims: ClaimSetChanges): (Columns | null)[] {
  const { inserted, updated, deleted, replaced, valuesAdded, lanesLeft, lanesEntered, period } = changes;
  const entries = entryWritesByVerb(changes.entries);
  const parameters: Record<ApplyStatement, Columns | null> = {
    pending_left: members(lanesLeft, 'pending_index'),
    ended_left: members(lanesLeft, 'ended_index'),
    rows_inserted: columns(inserted.ids, inserted.heads, inserted.bodies),
    rows_moved: movedColumns(changes.moves),
    rows_updated: columns(updated.ids, updated.tokens, updated.heads),
    rows_deleted: columns(deleted.ids, deleted.tokens),
    entries_inserted: entryColumns(entries.insert, WHOLE_ENTRY),
    entries_updated: entryColumns(entries.update, [...WHOLE_ENTRY, expectedToken]),
    entries_deleted: entryColumns(entries.delete, [...ENTRY_NAME, expectedToken]),
    entries_put: entryColumns(entries.put, WHOLE_ENTRY),
    entries_dropped: entryColumns(entries.drop, ENTRY_NAME),
    bodies_replaced: columns(replaced.ids, replaced.bodies),
    pending_entered: members(lanesEntered, 'pending_index', ({ queue, name }) => `${queue}\t${name}`),
    ended_entered: members(lanesEntered, 'ended_index'),
    terms_removed: columns(changes.termsRemoved),
    terms_added: columns(changes.termsAdded),
    values_removed: columns(changes.valuesRemoved),
    values_added: columns(valuesAdded.keys, valuesAdded.texts),
    claims_removed: columns(claims.removed),
    claims_added: columns(claims.added.keys, claims.added.ids),
    counts_added: columns(
      changes.counts.filter(({ byState }) => byState.some(Boolean)).map((count) => counterLiteral(period, count)),
    ),
  };
  return APPLY_STATEMENTS.map((name) => parameters[name]);
}

type EntryColumn = (write: EntryWrite) => Value;

const ENTRY_NAME: EntryColumn[] = [({ kind }) => kind, ({ key }) => key];
const WHOLE_ENTRY: EntryColumn[] = [
  ...ENTRY_NAME,
  ({ after }) => defined(after).token,
  ({ after }) => defined(after).at,
  ({ after }) => JSON.stringify(defined(after).data),
];

/** The number of rows follows the columns. */
function columns(...lists: readonly (readonly Value[])[]): Columns | null {
  const count = lists[0]?.length;
  return count ? { columns: [...lists.map((list) => list.join(SEPARATOR)), `${count}`] } : null;
}

/** The place of the first front among a move's columns. Arrays count from 1, and three columns and the number of rows come first. */
const FIRST_FRONT = 5;

function movedColumns(moves: readonly Move[]): Columns | null {
  const joined = (list: (move: Move, index: number) => readonly Value[]): Value[] =>
    ([] as Value[]).concat(...moves.map(list));
  const indexes = joined(({ ids }, index) => new Array(ids.length).fill(FIRST_FRONT + index));
  const rows = columns(
    joined(({ ids }) => ids),
    joined(({ tokens }) => tokens),
    indexes,
  );
  return rows && { columns: [...rows.columns, ...moves.map(({ front }) => front)] };
}

function entryColumns(writes: readonly EntryWrite[], wanted: readonly EntryColumn[]): Columns | null {
  return writes.length === 0 ? null : columns(...wanted.map((column) => writes.map(column)));
}

function members(
  changes: readonly LaneChange[],
  table: string,
  classOf?: (change: LaneChange) => string,
): Columns | null {
  const own = changes.filter(({ state }) => indexTableOf(state) === table);
  if (own.length === 0) return null;
  const joined = (list: (change: LaneChange) => readonly Value[]): Value[] => ([] as Value[]).concat(...own.map(list));
  return columns(
    joined(({ state, lane, times }) => new Array(times.length).fill(laneName(state, lane))),
    joined(({ times }) => times),
    joined(({ references }) => references),
    ...(classOf ? [joined((change) => new Array(change.times.length).fill(classOf(change)))] : []),
  );
}

/** A row of `counters` as a composite literal. A name has no control character, so JSON escapes it as that syntax does. */
function counterLiteral(period: number, { queue, name, byState, stored, ended }: CountChange): string {
  return `(${period},${byState},${stored},${ended},${JSON.stringify(queue)},${JSON.stringify(name)})`;
}
