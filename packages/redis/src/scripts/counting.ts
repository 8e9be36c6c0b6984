import { script } from '../connection.ts';

/** ARGV: the keys of lanes and some times, each as JSON. Gives how many members lie from each time up to the next. */
export const HISTOGRAM = script(/* lua */ `
local edges, counts = cjson.decode(ARGV[2]), {}
for _, key in ipairs(cjson.decode(ARGV[1])) do
  for i = 1, #edges - 1 do
    counts[i] = (counts[i] or 0) + redis.call('ZCOUNT', KEYS[1] .. key, edges[i], '(' .. edges[i + 1])
  end
end
return counts
`);

/** ARGV: a cursor. Removes some of the totals that are 0, so that deleted queues leave nothing. Gives the next cursor. */
export const TIDY = script(/* lua */ `
local key = KEYS[1] .. 'totals'
local cursor, found = unpack(redis.call('HSCAN', key, ARGV[1], 'COUNT', 1000))
for i = 1, #found, 2 do
  if found[i + 1] == '0' then
    redis.call('HDEL', key, found[i])
  end
end
return cursor
`);
