import { ATTEMPT_END, FORMAT, TOKEN_LENGTH } from '@operant/core';
import { script } from '../connection.ts';

/** The token of an entry that does not exist. */
export const NO_TOKEN = '-'.repeat(TOKEN_LENGTH);

/**
 * Checks tokens and, only if all of them hold, runs commands that the client has worked out. A list is sent once, however
 * many commands use it. ARGV[1] is the index at which the steps begin, and the lists come before that. A step is a name,
 * a key, a number of items, and the indexes of two lists:
 *
 *   ABSENT    ids, none of which may be in the hash
 *   ROWS      ids, and one text with the token that is expected of each
 *   ENTRIES   the same for the keys of entries
 *   MOVE      the ids of an earlier ROWS, and the new front of their heads
 *   PUBLISH   a hint, which may fail: an ACL user may have no channels
 *   others    a Redis command. With two lists its arguments are pairs. A negative index repeats one item in every pair.
 *
 * The checks come first. Gives 0 if it applied, 1 if a check failed, or the number of a newer format.
 */
export const APPLY = script(/* lua */ `
local prefix, argv, call, sub, find, unpack = KEYS[1], ARGV, redis.call, string.sub, string.find, unpack
local format = tonumber(call('GET', prefix .. 'format'))
if format and format > ${FORMAT} then
  return format
end
-- unpack fails at 8,000 values.
local STRIDE = 2000
local checked = {}

for at = argv[1] + 0, #argv, 5 do
  local name, key, count, first, second = argv[at], prefix .. argv[at + 1], argv[at + 2] + 0, argv[at + 3] + 0, argv[at + 4] + 0
  for done = 0, count - 1, STRIDE do
    local size = count - done < STRIDE and count - done or STRIDE
    local from = first + done
    if name == 'ROWS' or name == 'ENTRIES' then
      local found, tokens, offset = call('HMGET', key, unpack(argv, from, from + size - 1)), argv[second], done * ${TOKEN_LENGTH}
      for i = 1, size do
        -- A row that has no head has its token in its body.
        local text = found[i] or name == 'ROWS' and call('HGET', prefix .. 'bodies', argv[from + i - 1]) or '${NO_TOKEN}'
        if sub(text, 1, ${TOKEN_LENGTH}) ~= sub(tokens, offset + 1, offset + ${TOKEN_LENGTH}) then
          return 1
        end
        offset = offset + ${TOKEN_LENGTH}
      end
      checked[from] = found
    elseif name == 'MOVE' then
      local found, front, list, moved = checked[from], argv[second], {}, {}
      for i = 1, size do
        local old = found[i]
        local head = moved[old]
        if not head then
          head = front .. sub(old, find(old, '\\${ATTEMPT_END.charCodeAt(0)}', 1, true) + 1)
          moved[old] = head
        end
        list[2 * i - 1] = argv[from + i - 1]
        list[2 * i] = head
      end
      call('HSET', key, unpack(list))
    elseif name == 'ABSENT' then
      local found = call('HMGET', key, unpack(argv, from, from + size - 1))
      for i = 1, size do
        if found[i] then
          return 1
        end
      end
    elseif name == 'PUBLISH' then
      redis.pcall(name, key, argv[from])
    elseif second == 0 then
      call(name, key, unpack(argv, from, from + size - 1))
    else
      local list, repeated = {}, first < 0 and argv[-first]
      for i = 0, size - 1 do
        list[2 * i + 1] = repeated or argv[from + i]
        list[2 * i + 2] = argv[second + done + i]
      end
      call(name, key, unpack(list))
    end
  end
end
return 0
`);
