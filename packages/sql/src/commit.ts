import { changesBody, defined, type Outcome, type Transaction, type Write } from '@operant/core';
import { chunk } from 'es-toolkit';
import { BODY, ENTRY, type Field, STATE } from './columns.ts';
import type { Session, Statement } from './database.ts';

interface Shape extends Pick<Statement, 'verb' | 'table'> {
  readonly keys: readonly Field<Write>[];
  readonly fields: readonly Field<never>[];
}

const key = (name: string, of: (write: Write) => string): Field<Write> => ({ name, type: 'text', part: of, of });
const ID = key('id', (write) => write.key);
const KIND = key('kind', (write) => write.kind as string);
const KEY = key('key', (write) => write.key);
const TOKEN = key('token', (write) => (write.before === 'any' ? '' : defined(write.before).token));
const WHOLE = [...STATE, ...BODY];

/** Statements run in this order, so that SQL transactions take their locks in the same order. */
const SHAPES = {
  insertRow: { verb: 'insert', table: 'operations', keys: [ID], fields: WHOLE },
  updateState: { verb: 'update', table: 'operations', keys: [ID, TOKEN], fields: STATE },
  updateRow: { verb: 'update', table: 'operations', keys: [ID, TOKEN], fields: WHOLE },
  deleteRow: { verb: 'delete', table: 'operations', keys: [ID, TOKEN], fields: [] },
  insertEntry: { verb: 'insert', table: 'entries', keys: [KIND, KEY], fields: ENTRY },
  updateEntry: { verb: 'update', table: 'entries', keys: [KIND, KEY, TOKEN], fields: ENTRY },
  deleteEntry: { verb: 'delete', table: 'entries', keys: [KIND, KEY, TOKEN], fields: [] },
  putEntry: { verb: 'upsert', table: 'entries', keys: [KIND, KEY], fields: ENTRY },
  dropEntry: { verb: 'delete', table: 'entries', keys: [KIND, KEY], fields: [] },
} as const satisfies Record<string, Shape>;

/** Reads the tokens that the records of these writes have now. */
export type ReadTokens = (writes: Write[]) => Promise<(string | undefined)[]>;

/**
 * Each write is a conditional statement. If that leaves a transaction applied in part, the SQL transaction is rolled
 * back and goes again without the transactions that lost. A batch that meets a locked row is halved until the transactions that
 * need that row stand alone.
 */
export async function commit(
  database: Session,
  transactions: readonly Transaction[],
  readTokens: ReadTokens,
): Promise<Outcome[]> {
  const lost = new Set<Transaction>();
  for (let open = transactions; open.length > 0; ) {
    const statements = plan(open);
    let intact = true;
    const checkOutcome = (applied: boolean[][]): boolean => {
      const failed = new Set(
        statements.flatMap(({ writes }, s) => writes.filter((write, w) => !applied[s]?.[w] && write.before !== 'any')),
      );
      const losers =
        failed.size === 0 ? [] : open.filter((transaction) => transaction.some((write) => failed.has(write)));
      for (const transaction of losers) lost.add(transaction);
      intact = losers.every((transaction) => transaction.every((write) => failed.has(write)));
      return intact;
    };
    const mayNeedRollback = open.some(canApplyInPart);
    const applied = await database.write(statements, mayNeedRollback ? checkOutcome : undefined);
    if (applied === 'locked') return commitInHalves(database, transactions, readTokens);
    if (!mayNeedRollback) checkOutcome(applied);
    open = intact ? [] : open.filter((transaction) => !lost.has(transaction));
  }
  if (lost.size > 0) await acceptAlreadyApplied(lost, readTokens);
  await announce(database, transactions);
  return transactions.map((transaction) => !lost.has(transaction));
}

async function commitInHalves(
  database: Session,
  transactions: readonly Transaction[],
  readTokens: ReadTokens,
): Promise<Outcome[]> {
  if (transactions.length === 1) return ['locked'];
  const outcomes: Outcome[] = [];
  for (const half of chunk(transactions, Math.ceil(transactions.length / 2)))
    outcomes.push(...(await commit(database, half, readTokens)));
  return outcomes;
}

/** A transaction that lost to its own tokens was applied by an earlier call, whose reply did not arrive. */
async function acceptAlreadyApplied(lost: Set<Transaction>, readTokens: ReadTokens): Promise<void> {
  const writes = [...lost].flat().filter((write) => write.after);
  const tokens = await readTokens(writes);
  const own = new Set(writes.filter((write, index) => tokens[index] === write.after?.token));
  for (const transaction of lost) if (transaction.some((write) => own.has(write))) lost.delete(transaction);
}

function announce(database: Session, transactions: readonly Transaction[]): Promise<void> | undefined {
  let earliest = Infinity;
  for (const transaction of transactions) {
    for (const write of transaction) {
      const { kind, after } = write;
      if (kind === undefined && after?.state === 'scheduled') earliest = Math.min(earliest, after.shouldRunAt);
      else if (kind !== undefined && after && write.isTimer) earliest = Math.min(earliest, after.at);
    }
  }
  return earliest < Infinity ? database.announce(earliest) : undefined;
}

function canApplyInPart(transaction: Transaction): boolean {
  return transaction.length > 1 && transaction.some(({ before }) => before !== 'any');
}

function plan(transactions: readonly Transaction[]): Statement[] {
  const byShape = new Map<Shape, Write[]>(Object.values(SHAPES).map((shape) => [shape, []]));
  for (const transaction of transactions) for (const write of transaction) byShape.get(shapeOf(write))?.push(write);
  const used = [...byShape].filter(([, writes]) => writes.length > 0);
  for (const [, writes] of used) writes.sort((a, b) => (a.key < b.key ? -1 : 1));
  return used.map(([shape, writes]) => statementOf(shape, writes));
}

function shapeOf({ kind, before, after }: Write): Shape {
  if (kind === undefined) {
    if (!after) return SHAPES.deleteRow;
    return before ? (changesBody(before, after) ? SHAPES.updateRow : SHAPES.updateState) : SHAPES.insertRow;
  }
  if (before === 'any') return after ? SHAPES.putEntry : SHAPES.dropEntry;
  if (!after) return SHAPES.deleteEntry;
  return before ? SHAPES.updateEntry : SHAPES.insertEntry;
}

/** It leaves out the columns that no row changes, and those that an insert leaves null. */
function statementOf({ verb, table, keys, fields }: Shape, writes: Write[]): Statement {
  const afters = writes.map(({ after }) => after as never);
  const changes = ({ part }: Field<never>): boolean =>
    writes.some(({ before, after }) => part(before as never) !== part(after as never));
  const columns = (verb === 'update' ? fields.filter(changes) : fields).map(({ name, type, of }) => ({
    name,
    type,
    values: afters.map(of),
  }));
  return {
    verb,
    table,
    keys: keys.map(({ name, type, of }) => ({ name, type, values: writes.map(of) })),
    columns: verb === 'insert' ? columns.filter(({ values }) => values.some((value) => value !== null)) : columns,
    writes,
  };
}
