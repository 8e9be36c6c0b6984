import { format } from 'node:util';
import type { DuePage, JobData, Mark, TakenJob } from '@operant/core';
import {
  defined,
  FIRST_JOB_NUMBER,
  HEAD_END,
  idIn,
  JOB,
  jobKey,
  LANES_IN_A_TAKE,
  MOST_IN_A_JOB,
  putEntry,
  TOKEN_LENGTH,
} from '@operant/core';
import { chunk, groupBy } from 'es-toolkit';
import type { SqlTakeClaim, SqlTakeQuery } from '../database.ts';
import type { Dialect } from '../schema.ts';
import { countsOfATake, PAST_TAKEN, queuedHead, selectScheduledLanes } from '../schema.ts';
import { addCounts, applyEntries, position } from './apply.ts';
import type { SqliteFile, Statements } from './file.ts';

interface Lane {
  readonly lane: string;
  readonly at: number;
}

type Member = Mark & { readonly class: string };

/** `Storage.take` on SQLite. It takes the write lock only if there is something to queue. */
export function takeDue(file: SqliteFile, table: Dialect['table'], now: number, query: SqlTakeQuery): DuePage {
  const pending = table('pending_index');
  const upTo = Math.min(now, query.until ?? now);
  const firstTime = `(SELECT min(at) FROM ${pending} WHERE lane = found.lane)`;
  const all = file
    .prepare(`SELECT lane, ${firstTime} AS at FROM (${selectScheduledLanes(pending)}) AS found ORDER BY 2`)
    .all() as Lane[];
  const isWanted = (name: string): boolean =>
    !query.skipLanes.includes(name) && (query.onlyLanes?.includes(name) ?? true);
  const lanes = all.filter(({ lane }) => lane < PAST_TAKEN && isWanted(lane.slice(1)));
  const due = query.limit > 0 ? lanes.filter(({ at }) => at <= upTo).slice(0, LANES_IN_A_TAKE) : [];
  const share = Math.ceil(query.limit / due.length);
  const jobs: TakenJob[] = [];
  let claimed: DuePage['claimed'];
  let next = lanes[due.length]?.at ?? Infinity;

  const front = file.prepare(
    `SELECT at, reference AS key, class FROM ${pending} WHERE lane = ? ORDER BY at, reference LIMIT ?`,
  );
  const takeFromEach = (): void => {
    for (const { lane } of due) {
      // One member more than its share tells when the lane's next one is due.
      const marks = front.all(lane, share + 1) as Member[];
      const taken = marks.slice(0, share).filter(({ at }) => at <= upTo);
      next = Math.min(next, marks[taken.length]?.at ?? Infinity);
      const isAlone = due.length === 1 && taken.length === 1 && next > upTo;
      claimed = query.claim && isAlone ? claimRow(file, table, now, query.claim, lane, defined(taken[0])) : undefined;
      if (!claimed && taken.length > 0) jobs.push(...queueRows(file, table, now, query, lane, taken, jobs.length));
    }
  };
  if (due.length > 0) file.transaction(takeFromEach);
  const timer = file.prepare(`SELECT min(at) FROM ${table('entry_rows')} WHERE kind = ?`).pluck();
  const timers = query.timerKinds.map((kind) => (timer.get(kind) as number | null) ?? Infinity);
  return { now, jobs, claimed, next: next < Infinity ? next : null, timers };
}

function claimRow(
  file: SqliteFile,
  table: Dialect['table'],
  now: number,
  { head, policies, setKey }: SqlTakeClaim,
  lane: string,
  member: Member,
): DuePage['claimed'] {
  const [id, rows] = [idIn(member.key), table('operation_rows')];
  const [text] = readRows(file, rows, [id]);
  if (!text?.startsWith(HEAD_END) || !policies.some((policy) => text.startsWith(policy, TOKEN_LENGTH + 2)))
    return undefined;
  const [queue = '', name = ''] = member.class.split('\t');
  const newHead = format(head, now, now);
  file
    .prepare(`DELETE FROM ${table('pending_index')} WHERE lane = ? AND at = ? AND reference = ?`)
    .run(lane, member.at, member.key);
  file.prepare(`UPDATE ${rows} SET head = ? WHERE id = ?`).run(newHead, id);
  file.prepare(`INSERT INTO ${table('claims')} VALUES (?, ?)`).run(setKey, id);
  addCounts(file, table, 0, [{ queue, name, byState: countsOfATake('running'), stored: 0, ended: 0 }]);
  return { id, text: newHead + text };
}

/** `marks` are the first members of the lane, and `jobsSoFar` is how many jobs this take has made already. */
function queueRows(
  file: SqliteFile,
  table: Dialect['table'],
  now: number,
  { takeId, status, leaseMs }: SqlTakeQuery,
  lane: string,
  marks: readonly Member[],
  jobsSoFar: number,
): TakenJob[] {
  const last = defined(marks.at(-1));
  file
    .prepare(`DELETE FROM ${table('pending_index')} WHERE lane = ? AND (at, reference) <= (?, ?)`)
    .run(lane, last.at, last.key);
  const rows = table('operation_rows');
  const update = file.prepare(
    `UPDATE ${rows} SET head = ${queuedHead(position, ':status', ':time')} WHERE id IN (SELECT value FROM json_each(:ids))`,
  );
  const pieces = Object.values(groupBy(marks, (member) => member.class)).flatMap((own) => chunk(own, MOST_IN_A_JOB));
  return pieces.map((members, index) => {
    const id = takeId + (FIRST_JOB_NUMBER + jobsSoFar + index);
    const [ids, first] = [members.map(({ key }) => idIn(key)), defined(members[0])];
    const [queue = '', name = ''] = first.class.split('\t');
    update.run({ status: format(status, id), time: `${now}`, ids: JSON.stringify(ids) });
    const data: JobData = { id, origin: id, queue, ids, deadline: now + leaseMs };
    applyEntries(file, table('entry_rows'), [putEntry({ kind: JOB, key: jobKey(data), at: first.at, data }, 'any')]);
    const byState = countsOfATake('queued').map((change) => change * ids.length);
    addCounts(file, table, 0, [{ queue, name, byState, stored: 0, ended: 0 }]);
    return { id, dueAt: first.at, ids, texts: readRows(file, rows, ids) };
  });
}

/** `Storage.rows`. */
export function readRows(file: Statements, table: string, ids: readonly string[]): (string | null)[] {
  const text = `coalesce(head, '') || char(${HEAD_END.charCodeAt(0)}) || body`;
  const sql = `SELECT (SELECT ${text} FROM ${table} WHERE id = wanted.value) FROM json_each(?) AS wanted`;
  return file.prepare(sql).pluck().all(JSON.stringify(ids)) as (string | null)[];
}
