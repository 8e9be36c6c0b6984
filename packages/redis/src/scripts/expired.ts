import { script } from '../connection.ts';
import { LIBRARY } from './library.ts';

/**
 * ARGV: limit, the most finished and canceled rows that the default lanes keep, and then for each lane its state, its name
 * and how long it keeps a row. Gives the time, and ids.
 */
export const EXPIRED = script(/* lua */ `${LIBRARY}
local time, limit, ids = now(), tonumber(ARGV[1]), {}

local function size(state)
  return redis.call('ZCARD', prefix .. 'lane:' .. state .. ':default')
end
local function oldest(state)
  return tonumber(redis.call('ZRANGE', prefix .. 'lane:' .. state .. ':default', 0, 0, 'WITHSCORES')[2]) or math.huge
end
local surplus = size('finished') + size('canceled') - tonumber(ARGV[2])
local surplusIn = oldest('finished') <= oldest('canceled') and 'finished' or 'canceled'

for i = 3, #ARGV, 3 do
  local state, lane, keep = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  local key = prefix .. 'lane:' .. state .. ':' .. lane
  local count = redis.call('ZCOUNT', key, '-inf', string.format('%.0f', time - keep))
  if lane == 'default' and state == surplusIn then
    count = math.max(count, surplus)
  end
  count = math.min(count, limit - #ids)
  if count > 0 then
    for _, member in ipairs(redis.call('ZRANGE', key, 0, count - 1)) do
      ids[#ids + 1] = idOf(member)
    end
  end
end
return { time, ids }
`);
