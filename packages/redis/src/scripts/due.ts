import { script } from '../connection.ts';
import { LIBRARY } from './library.ts';

/**
 * ARGV: until or '', limit, how many kinds of timer there are, those kinds, and the lanes to skip.
 * Gives the time, the next due time or '', the next timer or '', the due ids, how many of those each lane has, about how
 * long their rows are together, and the rows themselves if they are few.
 */
export const DUE = script(/* lua */ `${LIBRARY}
local time = now()
local upTo = string.format('%.0f', math.min(time, tonumber(ARGV[1]) or time))
local limit, index, skipped = tonumber(ARGV[2]), prefix .. 'lanes:scheduled', {}
local lastKind = 3 + ARGV[3]
for i = lastKind + 1, #ARGV do
  skipped[ARGV[i]] = true
end
local skips = #ARGV - lastKind

local function timeAt(lane, rank)
  return redis.call('ZRANGE', prefix .. 'lane:scheduled:' .. lane, rank, rank, 'WITHSCORES')[2]
end

-- A lane's time in the index is only a lower bound, because commits lower it and never raise it.
local function correct(lane)
  local first = timeAt(lane, 0)
  -- A full Redis lets a script add data only after it has removed some.
  redis.call('ZREM', index, lane)
  if first then
    redis.call('ZADD', index, first, lane)
  end
  return tonumber(first)
end

-- Corrects the lanes that seem due, and one more, so that the next time is not one that was canceled.
local lanes, unread = {}, math.huge
local seemDue = redis.call('ZCOUNT', index, '-inf', time)
local looked = math.min(seemDue + 1, 1000) + skips
local beyond = redis.call('ZRANGE', index, looked, looked, 'WITHSCORES')[2]
for _, lane in ipairs(redis.call('ZRANGE', index, 0, looked - 1)) do
  local first = correct(lane)
  if first and not skipped[lane] then
    if first <= tonumber(upTo) then
      lanes[#lanes + 1] = lane
    else
      unread = math.min(unread, first)
    end
  end
end
unread = math.min(unread, tonumber(beyond) or unread)

local ids, sizes, bytes, hash, call = {}, {}, 0, prefix .. 'rows', redis.call
local share = math.ceil(limit / math.max(#lanes, 1))
for _, lane in ipairs(lanes) do
  local members = redis.call('ZRANGE', prefix .. 'lane:scheduled:' .. lane, '-inf', upTo, 'BYSCORE', 'LIMIT', 0, share)
  sizes[#sizes + 1] = #members
  for i = 1, #members do
    local id = idOf(members[i])
    ids[#ids + 1] = id
    -- A scheduled row is large only by its errors and logs, and large rows tend to be adjacent. So a sample tells whether to measure all.
    if i % 16 == 1 then
      bytes = bytes + call('HSTRLEN', hash, id) * math.min(16, #members - i + 1)
    end
  end
  unread = math.min(unread, tonumber(timeAt(lane, #members)) or unread)
end

local timer = math.huge
for i = 4, lastKind do
  timer = math.min(timer, tonumber(redis.call('ZRANGE', prefix .. 'order:' .. ARGV[i], 0, 0, 'WITHSCORES')[2]) or timer)
end

-- With little due, a round trip less counts for more than Lua's time.
local rows = #ids > 0 and #ids <= 16 and bytes < 100000 and call('HMGET', hash, unpack(ids))
return { time, unread < math.huge and unread or '', timer < math.huge and timer or '', ids, sizes, bytes, rows or nil }
`);
