import { TOKEN_LENGTH } from '@operant/core';
import { script } from '../connection.ts';
import { LIBRARY } from './library.ts';

/**
 * Checks tokens and, only if all of them hold, runs commands that the client has worked out. ARGV[1] is JSON:
 *
 *   1  the ids that must not exist
 *   2  the ids of rows, first those to update and then those to delete
 *   3  their expected tokens
 *   4  the new heads of those to update
 *   5  checks of entries: a hash, its fields, and their expected tokens; '' expects no field
 *   6  commands: a name, a key, and its arguments, which come in pairs or stand alone
 *
 * The rest of ARGV is pairs for `values`, which are too long to be worth passing through JSON.
 * Gives 0 if it applied, 1 if a check failed, or the number of a newer format.
 */
export const APPLY = script(/* lua */ `${LIBRARY}
local newer = newerFormat()
if newer then
  return newer
end
local newIds, ids, tokens, heads, entryChecks, commands = unpack(cjson.decode(ARGV[1]))
local min = math.min
-- unpack fails at 8,000 values.
local STRIDE = 2000

for from = 1, #newIds, STRIDE do
  local found = call('HMGET', prefix .. 'bodies', unpack(newIds, from, min(from + STRIDE - 1, #newIds)))
  for i = 1, #found do
    if found[i] then
      return 1
    end
  end
end

for from = 1, #ids, STRIDE do
  local found = call('HMGET', prefix .. 'heads', unpack(ids, from, min(from + STRIDE - 1, #ids)))
  for i = 1, #found do
    local text = found[i] or call('HGET', prefix .. 'bodies', ids[from + i - 1])
    if not text or sub(text, 1, ${TOKEN_LENGTH}) ~= tokens[from + i - 1] then
      return 1
    end
  end
end

for _, check in ipairs(entryChecks) do
  local hash, keys, expected = prefix .. check[1], check[2], check[3]
  for from = 1, #keys, STRIDE do
    local found = call('HMGET', hash, unpack(keys, from, min(from + STRIDE - 1, #keys)))
    for i = 1, #found do
      if (found[i] and sub(found[i], 1, ${TOKEN_LENGTH}) or '') ~= expected[from + i - 1] then
        return 1
      end
    end
  end
end

-- A full Redis refuses a script only at its first write, and only if that adds data. So a batch of nothing but new
-- operations is refused whole. Any other begins with a removal, and goes through.
if #ids > 0 or #newIds == 0 then
  call('DEL', KEYS[2])
end

local function callWithPairs(name, key, firsts, seconds, count)
  for from = 1, count, STRIDE do
    local list, size = {}, 0
    for i = from, min(from + STRIDE - 1, count) do
      list[size + 1] = firsts[i] or firsts[1]
      list[size + 2] = seconds[i]
      size = size + 2
    end
    call(name, key, unpack(list))
  end
end

callWithPairs('HSET', prefix .. 'heads', ids, heads, #heads)
for i = 1, #commands do
  local command = commands[i]
  local name, key, firsts, seconds = command[1], prefix .. command[2], command[3], command[4]
  if seconds then
    callWithPairs(name, key, firsts, seconds, #seconds)
  elseif name == 'PUBLISH' then
    -- An ACL user may have no channels.
    redis.pcall(name, key, firsts[1])
  else
    for from = 1, #firsts, STRIDE do
      call(name, key, unpack(firsts, from, min(from + STRIDE - 1, #firsts)))
    end
  end
end
for from = 2, #ARGV, STRIDE do
  call('HSET', prefix .. 'values', unpack(ARGV, from, min(from + STRIDE - 1, #ARGV)))
end
return 0
`);
