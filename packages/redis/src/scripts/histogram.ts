import { DEFAULT_LANE } from '@operant/core';
import { script } from '../connection.ts';

/** ARGV: a state, and times. Gives how many of its members lie from each time up to the next. */
export const HISTOGRAM = script(/* lua */ `
local prefix, state, counts = KEYS[1], ARGV[1], {}
for _, lane in ipairs({ '${DEFAULT_LANE}', unpack(redis.call('ZRANGE', prefix .. 'lanes:' .. state, 0, -1)) }) do
  for i = 2, #ARGV - 1 do
    counts[i - 1] = (counts[i - 1] or 0) + redis.call('ZCOUNT', prefix .. 'lane:' .. state .. ':' .. lane, ARGV[i], '(' .. ARGV[i + 1])
  end
end
return counts
`);
