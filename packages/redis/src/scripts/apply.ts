import { ATTEMPT_END, FLOW_WINDOW_MS, FORMAT, TOKEN_LENGTH } from '@operant/core';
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
 *   MOVE      some of the ids of ROWS, and the new front of their heads
 *   COUNT     fields of a hash, and what to add to each. With FLOW, the hash expires.
 *   PUBLISH   a hint, which may fail: an ACL user may have no channels
 *   others    a Redis command. With two lists its arguments are pairs. A negative index repeats one item in every pair.
 *
 * The checks come first. Gives the key, the field and the token or '' of each check that failed, or the number of a newer format.
 */
export const APPLY = script(/* lua */ `
local prefix, argv, call, sub, find, unpack = KEYS[1], ARGV, redis.call, string.sub, string.find, unpack
local format = tonumber(call('GET', prefix .. 'format'))
if format and format > ${FORMAT} then
  return format
end
-- unpack fails at 8,000 values.
local STRIDE = 2000
local failed, heads, firstId = {}, nil, 0

for at = argv[1] + 0, #argv, 5 do
  local name, key, count, first, second = argv[at], prefix .. argv[at + 1], argv[at + 2] + 0, argv[at + 3] + 0, argv[at + 4] + 0
  local isCheck = name == 'ROWS' or name == 'ENTRIES' or name == 'ABSENT'
  if failed[1] and not isCheck then
    break
  end
  for done = 0, count - 1, STRIDE do
    local size = count - done < STRIDE and count - done or STRIDE
    local from = first + done
    if name == 'ABSENT' then
      local found = call('HMGET', key, unpack(argv, from, from + size - 1))
      for i = 1, size do
        if found[i] then
          local id = argv[from + i - 1]
          failed[#failed + 1] = { 'heads', id, sub(call('HGET', prefix .. 'heads', id) or found[i], 1, ${TOKEN_LENGTH}) }
        end
      end
    elseif isCheck then
      local found, tokens, offset = call('HMGET', key, unpack(argv, from, from + size - 1)), argv[second], done * ${TOKEN_LENGTH}
      for i = 1, size do
        -- A row that has no head has its token in its body.
        local text = found[i] or name == 'ROWS' and call('HGET', prefix .. 'bodies', argv[from + i - 1])
        if sub(text or '${NO_TOKEN}', 1, ${TOKEN_LENGTH}) ~= sub(tokens, offset + 1, offset + ${TOKEN_LENGTH}) then
          failed[#failed + 1] = { argv[at + 1], argv[from + i - 1], sub(text or '', 1, ${TOKEN_LENGTH}) }
        end
        offset = offset + ${TOKEN_LENGTH}
      end
      if name == 'ROWS' and done == 0 then
        heads, firstId = found, first
      elseif name == 'ROWS' then
        for i = 1, size do
          heads[done + i] = found[i]
        end
      end
    elseif name == 'MOVE' then
      local front, list, moved = argv[second], {}, {}
      for i = 1, size do
        local old = heads[from - firstId + i]
        local head = moved[old]
        if not head then
          head = front .. sub(old, find(old, '\\${ATTEMPT_END.charCodeAt(0)}', 1, true) + 1)
          moved[old] = head
        end
        list[2 * i - 1] = argv[from + i - 1]
        list[2 * i] = head
      end
      call('HSET', key, unpack(list))
    elseif name == 'COUNT' or name == 'FLOW' then
      for i = 0, size - 1 do
        local change = argv[second + done + i]
        if call('HINCRBY', key, argv[from + i], change) == change + 0 and name == 'FLOW' then
          call('PEXPIRE', key, '${2 * FLOW_WINDOW_MS}')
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
return failed
`);
