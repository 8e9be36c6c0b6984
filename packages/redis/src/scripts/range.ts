import { READ_BYTES } from '@operant/core';
import { script } from '../connection.ts';

/** ARGV begins with 'down' or 'up', a limit, and the score to end at. `read` gives members and scores in turn, lowest first. */
const READ = /* lua */ `
local prefix, descending, limit, bound = KEYS[1], ARGV[1] == 'down', tonumber(ARGV[2]), ARGV[3]

-- Redis orders members by bytes, but Lua's < goes by the server's locale.
local function compare(a, b)
  for i = 1, math.min(#a, #b) do
    local difference = string.byte(a, i) - string.byte(b, i)
    if difference ~= 0 then
      return difference
    end
  end
  return #a - #b
end

-- How many members come before the mark or, going up, are the mark. It may be gone, and many may share its score.
local function seek(key, score, member)
  local low, high = redis.call('ZCOUNT', key, '-inf', '(' .. score), redis.call('ZCOUNT', key, '-inf', score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local order = compare(redis.call('ZRANGE', key, middle, middle)[1], member)
    if order < 0 or (order == 0 and not descending) then
      low = middle + 1
    else
      high = middle
    end
  end
  return low
end

local function read(key, score, member)
  local first, last
  if descending then
    last = seek(key, score, member) - 1
    first = math.max(last - limit + 1, redis.call('ZCOUNT', key, '-inf', '(' .. bound))
  else
    first = seek(key, score, member)
    last = math.min(first + limit, redis.call('ZCOUNT', key, '-inf', bound)) - 1
  end
  return first <= last and redis.call('ZRANGE', key, first, last, 'WITHSCORES') or {}
end
`;

/** The rest of ARGV is a key and the score and member of its mark, for each sorted set. Gives what follows each mark. */
export const RANGE = script(/* lua */ `${READ}
local found = {}
for k = 4, #ARGV, 3 do
  found[#found + 1] = read(prefix .. ARGV[k], ARGV[k + 1], ARGV[k + 2])
end
return found
`);

/** The rest of ARGV is a kind and a mark. Gives keys and their entries, up to the budget of a read, and how many it
 * found. That is one call, since an entry that was replaced between two would be missed. */
export const ENTRIES = script(/* lua */ `${READ}
local found, hash, keys, bytes = read(prefix .. 'entry-times:' .. ARGV[4], ARGV[5], ARGV[6]), prefix .. 'entry:' .. ARGV[4], {}, 0
for i = 1, #found, 2 do
  if bytes >= ${READ_BYTES} then
    break
  end
  keys[#keys + 1] = found[i]
  bytes = bytes + redis.call('HSTRLEN', hash, found[i])
end
return { keys, #keys > 0 and redis.call('HMGET', hash, unpack(keys)) or {}, #found / 2 }
`);
