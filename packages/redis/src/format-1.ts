/**
 * The upgrade from format 1, and the only code that reads it. Format 1 had these keys:
 *
 *   rows, payloads                    hashes: id → the whole row, and its payload if that was large
 *   entries:<kind>, order:<kind>      what are now `entry` and `entry-times`
 *   counts, lines, lane:<state>:<lane>, lanes:<state>, claims:<lease>, claimants
 */

import type { FormerRows, ReasonCode, Row } from '@operant/core';
import {
  checkFormat,
  checkRoom,
  decodeFeatureState,
  decodePolicy,
  defined,
  Fields,
  FORMAT,
  indexBytesOf,
  NONE,
  REINDEXING,
  rowOf,
  STATE_LETTERS,
  STATES,
} from '@operant/core';
import { meanBy } from 'es-toolkit';
import { type Connection, script } from './connection.ts';
import { encodeEntry } from './layout.ts';
import { freeMemory } from './server.ts';

const ENTRY_KINDS = 'admission chore claim deadline job key lease limit page pass queue schedule stop'.split(' ');
const ROWS_AT_ONCE = 1000;
/** Lua hashes every byte that it reads, so a part ends at this size. */
const BYTES_AT_ONCE = 1_000_000;

/**
 * A process of format 1 checks the format only when it connects. So each key that its commits touch first is replaced by
 * a text, which makes Redis refuse them all with WRONGTYPE. Gives the format, and how many rows there were if some are left.
 */
const SET_ASIDE = script(/* lua */ `
local prefix, call = KEYS[1], redis.call
local format = tonumber(call('GET', prefix .. 'format'))
local function retire(old, new)
  if call('EXISTS', prefix .. old) == 1 then
    call('RENAME', prefix .. old, prefix .. new)
  end
  call('SET', prefix .. old, 'NEWER_FORMAT')
end

if format == 1 or (not format and call('TYPE', prefix .. 'rows').ok == 'hash') then
  -- A full Redis lets a script add data only after it has removed some.
  call('UNLINK', prefix .. 'counts', prefix .. 'lines')
  call('SET', prefix .. 'format-1:total', call('HLEN', prefix .. 'rows'))
  retire('rows', 'format-1:rows')
  retire('counts', 'absent')
  for _, kind in ipairs(ARGV) do
    retire('entries:' .. kind, 'entry:' .. kind)
    retire('order:' .. kind, 'entry-times:' .. kind)
  end
end
-- The keys of format 2 stay, and its scripts refuse to write once the number has changed.
if format == 2 then
  call('HSET', prefix .. 'entry:${REINDEXING.kind}', '${REINDEXING.key}', '${encodeEntry(REINDEXING)}')
end
if not format or format < ${FORMAT} then
  call('SET', prefix .. 'format', ${FORMAT})
end
return { format or 0, call('GET', prefix .. 'format-1:total') }
`);

/** ARGV: the states. Removes some of the indexes, which the upgrade builds anew. Gives how many. */
const DROP_INDEXES = script(/* lua */ `
local prefix, call, count = KEYS[1], redis.call, 0
for _, state in ipairs(ARGV) do
  call('UNLINK', prefix .. 'lane:' .. state .. ':default')
  local lanes = call('ZPOPMIN', prefix .. 'lanes:' .. state, 200)
  for i = 1, #lanes, 2 do
    count = count + 1
    call('UNLINK', prefix .. 'lane:' .. state .. ':' .. lanes[i])
  end
end
for _, lease in ipairs(call('SPOP', prefix .. 'claimants', 200)) do
  count = count + 1
  call('UNLINK', prefix .. 'claims:' .. lease)
end
return count
`);

/** ARGV: the hash of the rows. Gives an id, a row and a large payload or '' for each of some rows. Any will do, because copied rows are deleted. */
const READ = script(/* lua */ `
local prefix, call, found, bytes = KEYS[1], redis.call, {}, 0
for _, id in ipairs(call('HRANDFIELD', prefix .. ARGV[1], ${ROWS_AT_ONCE})) do
  local text = call('HGET', prefix .. ARGV[1], id)
  local payload = string.sub(text, -1) == '>' and call('HGET', prefix .. 'payloads', id) or ''
  found[#found + 1] = { id, text, payload }
  bytes = bytes + #text + #payload
  if bytes > ${BYTES_AT_ONCE} then
    break
  end
end
return found
`);

/** Gives how many rows of format 1 there are that have not been set aside. */
const COUNT = script(/* lua */ `
local key = KEYS[1] .. 'rows'
return redis.call('TYPE', key).ok == 'hash' and redis.call('HLEN', key) or 0
`);

const DISCARD = script(/* lua */ `
redis.call('HDEL', KEYS[1] .. 'format-1:rows', unpack(ARGV))
redis.call('HDEL', KEYS[1] .. 'payloads', unpack(ARGV))
`);

const FINISH = script(`redis.call('UNLINK', KEYS[1] .. 'format-1:total', KEYS[1] .. 'payloads')`);

/** Marks the store as having the present format. Resolves to the rows of format 1, if any are still to be copied. */
export async function setFormat1Aside(connection: Connection, prefix: string): Promise<FormerRows | undefined> {
  const read = async (hash: string): Promise<Row[]> =>
    (await connection.run<[string, string, string][]>(READ, prefix, [hash])).map(decodeRow);
  const count = await connection.run<number>(COUNT, prefix);
  // Each old row is deleted as it is copied, so only what the new format adds needs room.
  if (count > 0)
    checkRoom(
      'The upgrade of the store',
      count * meanBy(await read('rows'), indexBytesOf),
      await freeMemory(connection, prefix),
    );
  const [format, total] = await connection.run<[number, string | null]>(SET_ASIDE, prefix, ENTRY_KINDS);
  checkFormat(format);
  if (!total) return undefined;
  while ((await connection.run<number>(DROP_INDEXES, prefix, STATES)) > 0);
  return {
    total: Number(total),
    read: () => read('format-1:rows'),
    discard: async (ids) => void (ids.length > 0 && (await connection.run(DISCARD, prefix, ids))),
    drop: () => connection.run(FINISH, prefix),
  };
}

type Notes = Partial<Pick<Row, 'tags' | 'trace' | 'failures' | 'crashes' | 'progress' | 'errors' | 'logs' | 'reason'>>;

/** The fields are read in the order in which they were stored. Times counted from the row's creation. */
function decodeRow([id, text, largePayload]: [string, string, string]): Row {
  const fields = new Fields(text);
  const [token, letter, policy] = [fields.text(), fields.text(), decodePolicy(fields.text())];
  const state = defined(STATES.find((candidate) => STATE_LETTERS[candidate] === letter));
  const createdAt = fields.number();
  const shouldRunAt = createdAt + fields.number();
  const [queuedAt, startedAt, finishedAt] = [
    fields.timeSince(createdAt),
    fields.timeSince(createdAt),
    fields.timeSince(createdAt),
  ];
  const [attempts, holder, position] = [fields.number(), fields.text() || null, fields.text() || id];
  const [features, permit] = [decodeFeatureState(fields.text()), fields.text() || null];
  const { tags = NONE, errors = NONE, logs = NONE, ...notes } = fields.json<Notes>({});
  const result = fields.text() || null;
  return rowOf({
    id,
    token,
    policy,
    position,
    payload: largePayload || fields.rest(),
    tags,
    trace: notes.trace ?? null,
    createdAt,
    state,
    shouldRunAt,
    queuedAt,
    startedAt,
    finishedAt,
    attempts,
    failures: notes.failures ?? 0,
    crashes: notes.crashes ?? 0,
    job: state === 'queued' ? holder : null,
    lease: state === 'queued' ? null : holder,
    result,
    progress: notes.progress ?? null,
    errors,
    errorCount: errors.length,
    logs,
    logCount: logs.length,
    reason: notes.reason ?? null,
    features,
    reasonCode: permit as ReasonCode | null,
  });
}
