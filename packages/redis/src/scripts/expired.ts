import { DEFAULT_KEEP } from '@operant/core';
import { script } from '../connection.ts';
import { LIBRARY } from './library.ts';

/** ARGV: limit, and the most finished and canceled rows that the default retention keeps. Gives the time, and ids. */
export const EXPIRED = script(/* lua */ `${LIBRARY}
local defaults = { finished = ${DEFAULT_KEEP.finished}, canceled = ${DEFAULT_KEEP.canceled} }
local time, limit, ids = now(), tonumber(ARGV[1]), {}

local function size(state)
  return redis.call('ZCARD', prefix .. 'lane:' .. state .. ':default')
end
local function oldest(state)
  return tonumber(redis.call('ZRANGE', prefix .. 'lane:' .. state .. ':default', 0, 0, 'WITHSCORES')[2]) or math.huge
end
local surplus = size('finished') + size('canceled') - tonumber(ARGV[2])
local surplusIn = oldest('finished') <= oldest('canceled') and 'finished' or 'canceled'

for _, state in ipairs({ 'finished', 'canceled', 'failed' }) do
  for _, lane in ipairs({ 'default', unpack(redis.call('ZRANGE', prefix .. 'lanes:' .. state, 0, -1)) }) do
    local key = prefix .. 'lane:' .. state .. ':' .. lane
    local keep = lane == 'default' and defaults[state] or tonumber(lane)
    local count = keep and redis.call('ZCOUNT', key, '-inf', string.format('%.0f', time - keep)) or 0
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
end
return { time, ids }
`);
