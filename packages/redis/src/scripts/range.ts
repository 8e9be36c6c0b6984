import { script } from '../connection.ts';

/**
 * Reads on from a mark in several sorted sets, for the client to merge.
 * ARGV: 'down' or 'up', limit, the score to end at or '', the mark's score or '' and its member, and the keys.
 * Leaves members and scores in `found`, in turn.
 */
const FIND = /* lua */ `
local prefix = KEYS[1]
local descending, limit, bound, markScore, markMember = ARGV[1] == 'down', tonumber(ARGV[2]), ARGV[3], ARGV[4], ARGV[5]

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
local function seek(key)
  local low, high = redis.call('ZCOUNT', key, '-inf', '(' .. markScore), redis.call('ZCOUNT', key, '-inf', markScore)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local order = compare(redis.call('ZRANGE', key, middle, middle)[1], markMember)
    if order < 0 or (order == 0 and not descending) then
      low = middle + 1
    else
      high = middle
    end
  end
  return low
end

local found = {}
for k = 6, #ARGV do
  local key, first, last = prefix .. ARGV[k]
  if descending then
    last = (markScore == '' and redis.call('ZCARD', key) or seek(key)) - 1
    first = math.max(last - limit + 1, bound == '' and 0 or redis.call('ZCOUNT', key, '-inf', '(' .. bound))
  else
    first = markScore == '' and 0 or seek(key)
    last = math.min(first + limit, redis.call('ZCOUNT', key, '-inf', bound == '' and '+inf' or bound)) - 1
  end
  if first <= last then
    local items = redis.call('ZRANGE', key, first, last, 'WITHSCORES')
    for i = 1, #items do
      found[#found + 1] = items[i]
    end
    -- One set has filled the page, so nothing past its last member is needed from the others.
    if #items == limit * 2 then
      bound = descending and items[2] or items[#items]
    end
  end
end
`;

export const RANGE = script(`${FIND} return found`);

/** The same for one `order` set, with the entries themselves. In two calls, an entry that was replaced in between would be missed. */
export const ENTRIES = script(/* lua */ `${FIND}
local keys = {}
for i = 1, #found, 2 do
  keys[#keys + 1] = found[i]
end
return { keys, #keys > 0 and redis.call('HMGET', prefix .. string.gsub(ARGV[6], '^order', 'entries'), unpack(keys)) or {} }
`);
