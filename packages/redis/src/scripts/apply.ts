import { FORMAT, TOKEN_LENGTH } from '@operant/core';
import { script } from '../connection.ts';

/** The token of an entry that does not exist. */
export const NO_TOKEN = '-'.repeat(TOKEN_LENGTH);

/**
 * Checks tokens and, only if all of them hold, runs commands that the client has worked out. ARGV is a list of steps.
 * Each is a name, a key, a number of items, and those items:
 *
 *   ABSENT    ids, none of which may be in the hash
 *   ROWS      ids, and then one text with the token that is expected of each. Its number counts only the ids.
 *   ENTRIES   the same for the keys of entries. Dashes stand for an entry that must not exist.
 *   HEADS     new heads for the first of the ids of ROWS
 *   PUBLISH   a hint, which may fail: an ACL user may have no channels
 *   others    a Redis command, and its arguments
 *
 * The checks come first. Gives 0 if it applied, 1 if a check failed, or the number of a newer format.
 */
export const APPLY = script(/* lua */ `
local prefix, argv, call, sub, unpack = KEYS[1], ARGV, redis.call, string.sub, unpack
local format = tonumber(call('GET', prefix .. 'format'))
if format and format > ${FORMAT} then
  return format
end
-- unpack fails at 8,000 values.
local STRIDE = 2000

local at, firstId = 1, 0
while at <= #argv do
  local name, key, first = argv[at], prefix .. argv[at + 1], at + 3
  at = first + argv[at + 2]
  local last, isCheck = at - 1, name == 'ROWS' or name == 'ENTRIES'
  for from = first, last, STRIDE do
    local to = from + STRIDE <= last and from + STRIDE - 1 or last
    if isCheck then
      local found, tokens, offset = call('HMGET', key, unpack(argv, from, to)), argv[at], (from - first) * ${TOKEN_LENGTH}
      for i = 1, #found do
        -- A row that has no head has its token in its body.
        local text = found[i] or name == 'ROWS' and call('HGET', prefix .. 'bodies', argv[from + i - 1]) or '${NO_TOKEN}'
        if sub(text, 1, ${TOKEN_LENGTH}) ~= sub(tokens, offset + 1, offset + ${TOKEN_LENGTH}) then
          return 1
        end
        offset = offset + ${TOKEN_LENGTH}
      end
    elseif name == 'HEADS' then
      local list, size, shift = {}, 0, firstId - first
      for i = from, to do
        list[size + 1] = argv[i + shift]
        list[size + 2] = argv[i]
        size = size + 2
      end
      call('HSET', key, unpack(list))
    elseif name == 'ABSENT' then
      local found = call('HMGET', key, unpack(argv, from, to))
      for i = 1, #found do
        if found[i] then
          return 1
        end
      end
    elseif name == 'PUBLISH' then
      redis.pcall(name, key, argv[from])
    else
      call(name, key, unpack(argv, from, to))
    end
  end
  if name == 'ROWS' then
    firstId = first
  end
  if isCheck then
    at = at + 1
  end
end
return 0
`);
