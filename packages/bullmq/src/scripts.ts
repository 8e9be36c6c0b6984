/**
 * What BullMQ has no public call for. These scripts and `markers.ts` know the names of its keys, so its version is pinned
 * and a test checks those names.
 */
import { script } from '@operant/redis';

/**
 * KEYS[1] is the queue's prefix, ARGV the job ids. A job's hash alone is not enough: a Redis that evicts
 * can keep it and drop the set from which it would be delivered. Every job has a priority, so the lists are short.
 */
export const HOLDS = script(/* lua */ `
local prefix, listed, held = KEYS[1], {}, {}
for _, list in ipairs({ 'active', 'wait', 'paused' }) do
  for _, id in ipairs(redis.call('LRANGE', prefix .. list, 0, -1)) do
    listed[id] = true
  end
end
for i, id in ipairs(ARGV) do
  local placed = listed[id] or redis.call('ZSCORE', prefix .. 'prioritized', id) or redis.call('ZSCORE', prefix .. 'delayed', id)
  held[i] = placed and redis.call('EXISTS', prefix .. id) or 0
end
return held
`);

/** KEYS[1] is the prefix of all queues, ARGV[1] some of their names as JSON. Gives those that have a job in any state. */
export const WITH_JOBS = script(/* lua */ `
local queues, keys, found = cjson.decode(ARGV[1]), {}, {}
for i, queue in ipairs(queues) do
  for k, list in ipairs({ ':prioritized', ':wait', ':active', ':delayed' }) do
    keys[4 * (i - 1) + k] = KEYS[1] .. queue .. list
  end
end
-- Most of the time none has, which one command shows.
if redis.call('EXISTS', unpack(keys)) > 0 then
  for i, queue in ipairs(queues) do
    if redis.call('EXISTS', unpack(keys, 4 * i - 3, 4 * i)) > 0 then
      found[#found + 1] = queue
    end
  end
end
return found
`);

/** KEYS[1]: a queue's `meta`. A Queue writes its version there, so one without that was made by a script, which makes it again when it needs it. */
export const DROP_BARE_META = script(/* lua */ `
if redis.call('HLEN', KEYS[1]) == 1 then redis.call('HDEL', KEYS[1], 'opts.maxLenEvents') end
`);
