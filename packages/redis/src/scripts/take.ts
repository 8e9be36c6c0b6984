import {
  ATTEMPT_END,
  BLANK_HEAD,
  FIRST_JOB_NUMBER,
  ID_LENGTH,
  JOB,
  LANES_IN_A_TAKE,
  MOST_IN_A_JOB,
  TOKEN_LENGTH,
} from '@operant/core';
import { script } from '../connection.ts';
import { LIBRARY } from './library.ts';

/** Longer than a client goes on sending a command again. */
const REMEMBER_TAKE_MS = 600_000;

/**
 * ARGV: a `TakeQuery` as JSON, the id of the connection, and the number of this take on it.
 * Gives the time, the next due time or '', the timers, the id and text of a claimed row if there is one, and for each job its id,
 * its time, the head of those of its rows that had none, its ids, their bodies, and the heads of the other rows. Gives 1 if
 * the take has run before, or the number of a newer format.
 */
export const TAKE = script(/* lua */ `${LIBRARY}
local query, taker, number = cjson.decode(ARGV[1]), prefix .. 'taker:' .. ARGV[2], ARGV[3]
local find, min, concat = string.find, math.min, table.concat
local time = now()
local timeText = string.format('%.0f', time)
local upTo = min(time, query['until'] or time)
local lanesKey, skipped = prefix .. 'due-lanes', {}
for _, lane in ipairs(query.skipLanes) do
  skipped[lane] = true
end

local function timeAt(key, rank)
  return call('ZRANGE', key, rank, rank, 'WITHSCORES')[2]
end

-- A lane's time in due-lanes is only a lower bound, because commits lower it and never raise it. This sets it right.
local function correct(lane, bound)
  local first = timeAt(prefix .. 'index:scheduled:' .. lane, '0')
  if first ~= bound then
    -- A full Redis lets a script add data only after it has removed some.
    call('ZREM', lanesKey, lane)
    if first then
      call('ZADD', lanesKey, first, lane)
    end
  end
  return tonumber(first) or math.huge
end

-- Looks at the lanes that seem due, and at one more, so that the next time is not one that was canceled.
local due, nextTime = {}, math.huge
local lanes, looked = query.onlyLanes, math.huge
if not lanes then
  looked = min(call('ZCOUNT', lanesKey, '-inf', timeText) + 1, ${LANES_IN_A_TAKE}) + #query.skipLanes
  lanes = call('ZRANGE', lanesKey, '0', looked)
end
for index, lane in ipairs(lanes) do
  local bound = call('ZSCORE', lanesKey, lane)
  if bound and (index > looked or not skipped[lane]) then
    local first = index > looked and tonumber(bound) or correct(lane, bound)
    if first <= upTo and index <= looked and #due < ${LANES_IN_A_TAKE} and query.limit > 0 then
      due[#due + 1] = lane
    else
      nextTime = min(nextTime, first)
    end
  end
end
if query.limit > 0 then
  local newer = newerFormat()
  if newer then
    return newer
  end
  if tonumber(call('GET', taker) or 0) >= tonumber(number) then
    return 1
  end
end

local jobs, claimed = {}, {}

local BLANK_HEAD = [[
${BLANK_HEAD}]]

local function queuedHead(status, old)
  local attemptEnd = find(old, '\\${ATTEMPT_END.charCodeAt(0)}', 1, true)
  return status .. sub(old, find(old, '\\n', 1, true) + 1, attemptEnd) .. timeText .. sub(old, (find(old, '\\t', attemptEnd, true)))
end

local function openJob(class, key, member)
  local id = query.takeId .. (${FIRST_JOB_NUMBER} + #jobs)
  local job = { id = id, class = class, at = call('ZSCORE', key, member), ids = {}, bodies = {}, heads = {}, size = 0 }
  job.status = string.format(query.status, id)
  job.head = queuedHead(job.status, BLANK_HEAD)
  jobs[#jobs + 1] = job
  return job
end

-- A reference is the id, or the position followed by an id that the user chose.
local function idIn(reference)
  return #reference > ${ID_LENGTH} and sub(reference, ${ID_LENGTH + 1}) or reference
end

local function moveCount(class, state, size)
  call('HINCRBY', prefix .. 'totals', 'scheduled\\t' .. class, '-' .. size)
  call('HINCRBY', prefix .. 'totals', state .. '\\t' .. class, size)
end

local function claimRow(key, reference)
  local id, claim = idIn(reference), query.claim
  local body = call('HEXISTS', prefix .. 'heads', id) == 0 and call('HGET', prefix .. 'bodies', id)
  for _, policy in ipairs(body and claim.policies or {}) do
    if sub(body, ${TOKEN_LENGTH + 2}, ${TOKEN_LENGTH + 1} + #policy) == policy then
      local head = string.format(claim.head, timeText, timeText)
      call('ZREM', key, reference)
      call('HSET', prefix .. 'heads', id, head)
      call('SADD', prefix .. 'runners', claim.lease)
      call('SADD', prefix .. 'running:' .. claim.lease, id)
      moveCount(string.match(policy, '^[^\\t]*\\t[^\\t]*'), 'running', 1)
      claimed = { id, head, body }
      return true
    end
  end
end

local function queueRows(key, members)
  local ids, open, heads, written = {}, {}, {}, 0
  for i = 1, #members do
    ids[i] = idIn(members[i])
  end
  local oldHeads, bodies = call('HMGET', prefix .. 'heads', unpack(ids)), call('HMGET', prefix .. 'bodies', unpack(ids))
  local class, classEnd = '', 0
  for i = 1, #ids do
    local body, old = bodies[i], oldHeads[i]
    -- An operation that was deleted by hand only leaves the lane, so that it does not hold up the others.
    if body then
      -- The queue and the class follow the token. Most rows have those of the row before.
      if classEnd == 0 or sub(body, ${TOKEN_LENGTH + 2}, classEnd) ~= class then
        classEnd = find(body, '\\t', find(body, '\\t', ${TOKEN_LENGTH + 2}, true) + 1, true)
        class = sub(body, ${TOKEN_LENGTH + 2}, classEnd)
      end
      local job = open[class]
      if not job or job.size == ${MOST_IN_A_JOB} then
        job = openJob(class, key, members[i])
        open[class] = job
      end
      local size, head = job.size + 1, job.head
      job.size, job.ids[size], job.bodies[size] = size, ids[i], body
      if old then
        for blank = #job.heads + 1, size - 1 do
          job.heads[blank] = false
        end
        head = queuedHead(job.status, old)
        job.heads[size] = head
      end
      heads[written + 1], heads[written + 2], written = ids[i], head, written + 2
    end
  end
  call('ZREMRANGEBYRANK', key, '0', #members - 1)
  if written > 0 then
    call('HSET', prefix .. 'heads', unpack(heads))
  end
end

local share = math.ceil(query.limit / math.max(#due, 1))
for _, lane in ipairs(due) do
  local key = prefix .. 'index:scheduled:' .. lane
  local members = call('ZRANGE', key, '-inf', string.format('%.0f', upTo), 'BYSCORE', 'LIMIT', '0', share)
    if not (query.claim and #due == 1 and #members == 1 and share > 1 and claimRow(key, members[1])) then
    queueRows(key, members)
  end
  nextTime = min(nextTime, correct(lane, ''))
end

local timers = {}
for index, kind in ipairs(query.timerKinds) do
  timers[index] = timeAt(prefix .. 'entry-times:' .. kind, '0') or ''
end

local reply = { time, nextTime < math.huge and nextTime or '', timers, claimed }
for _, job in ipairs(jobs) do
  local key, class = job.id .. '/' .. job.id, sub(job.class, 1, -2)
  local queue = sub(class, 1, find(class, '\\t', 1, true) - 1)
  local data = cjson.encode({ id = job.id, origin = job.id, queue = queue, ids = job.ids, deadline = time + query.leaseMs })
  call('HSET', prefix .. 'entry:${JOB}', key, sub(job.status, 1, ${TOKEN_LENGTH + 1}) .. job.at .. '\\t' .. data)
  call('ZADD', prefix .. 'entry-times:${JOB}', job.at, key)
    moveCount(class, 'queued', job.size)
reply[#reply + 1] = { job.id, job.at, job.head, job.ids, job.bodies, job.heads }
end
if #jobs > 0 or claimed[1] then
  call('SET', taker, number, 'PX', '${REMEMBER_TAKE_MS}')
end

return reply
`);
