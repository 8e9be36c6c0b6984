import {
  changesBody,
  type Entry,
  type Group,
  inParts,
  isAlarm,
  type Outcome,
  type Row,
  type Write,
} from '@operant/core';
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
const TOKEN = key('token', (write) => (write.before as Row | Entry).token);
const WHOLE = [...STATE, ...BODY];

/** Statements run in this order, so that transactions take their locks in the same order. */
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
 * Each write is a conditional statement. If that leaves a group applied in part, the transaction is rolled
 * back and goes again without the groups that lost. A batch that meets a locked row is halved until the groups that
 * need that row stand alone.
 */
export async function commit(database: Session, groups: readonly Group[], readTokens: ReadTokens): Promise<Outcome[]> {
  const lost = new Set<Group>();
  for (let open = groups; open.length > 0; ) {
    const statements = plan(open);
    let intact = true;
    const judge = (applied: boolean[][]): boolean => {
      const failed = new Set(
        statements.flatMap(({ writes }, s) => writes.filter((write, w) => !applied[s]?.[w] && write.before !== 'any')),
      );
      const losers = failed.size === 0 ? [] : open.filter((group) => group.some((write) => failed.has(write)));
      for (const group of losers) lost.add(group);
      intact = losers.every((group) => group.every((write) => failed.has(write)));
      return intact;
    };
    const isJudgedWithin = open.some(canApplyInPart);
    const applied = await database.write(statements, isJudgedWithin ? judge : undefined);
    if (applied === 'locked') return commitInHalves(database, groups, readTokens);
    if (!isJudgedWithin) judge(applied);
    open = intact ? [] : open.filter((group) => !lost.has(group));
  }
  if (lost.size > 0) await forgiveRepeats(lost, readTokens);
  await announce(database, groups);
  return groups.map((group) => !lost.has(group));
}

async function commitInHalves(database: Session, groups: readonly Group[], readTokens: ReadTokens): Promise<Outcome[]> {
  if (groups.length === 1) return ['locked'];
  const outcomes: Outcome[] = [];
  for (const half of inParts(groups, Math.ceil(groups.length / 2)))
    outcomes.push(...(await commit(database, half, readTokens)));
  return outcomes;
}

/** A group that lost to its own tokens was applied by an earlier call, whose reply did not arrive. */
async function forgiveRepeats(lost: Set<Group>, readTokens: ReadTokens): Promise<void> {
  const writes = [...lost].flat().filter((write) => write.after);
  const tokens = await readTokens(writes);
  const own = new Set(writes.filter((write, index) => tokens[index] === write.after?.token));
  for (const group of lost) if (group.some((write) => own.has(write))) lost.delete(group);
}

function announce(database: Session, groups: readonly Group[]): Promise<void> | undefined {
  let earliest = Infinity;
  for (const group of groups) {
    for (const { kind, after } of group) {
      if (kind === undefined && after?.state === 'scheduled') earliest = Math.min(earliest, after.shouldRunAt);
      else if (kind !== undefined && after && isAlarm(kind)) earliest = Math.min(earliest, after.at);
    }
  }
  return earliest < Infinity ? database.announce(earliest) : undefined;
}

function canApplyInPart(group: Group): boolean {
  return group.length > 1 && group.some(({ before }) => before !== 'any');
}

function plan(groups: readonly Group[]): Statement[] {
  const byShape = new Map<Shape, Write[]>(Object.values(SHAPES).map((shape) => [shape, []]));
  for (const group of groups) for (const write of group) byShape.get(shapeOf(write))?.push(write);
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
