import { FLOW_WINDOW_MS, TOKEN_LENGTH } from '@operant/core';
import { script } from '../connection.ts';

/**
 * Checks tokens and, only if all of them hold, runs commands. The client works out the commands, since
 * Lua's time for each argument is what limits Redis. For the same reason a list of ids is sent once,
 * however many commands use it.
 *
 * ARGV is a count and that many items, and then commands. A command is a name, a key, the index of its first item,
 * the number of its items, and the number of its values, which follow: one for each item, one for all, or none.
 *   CHECK     the items are fields of a hash, and the values their expected tokens; '' expects no field
 *   ZADD      the values are scores; with LOWER, a score is only ever lowered
 *   TALLY     HINCRBY on a key that expires
 *   PUBLISH   a hint, which may fail: an ACL user may have no channels
 *   others    a Redis command, given each item and then its value
 * The checks come first. Gives { index of the item, token found } for each that failed.
 */
export const COMMIT = script(/* lua */ `
local prefix, argv, call, sub = KEYS[1], ARGV, redis.call, string.sub
-- unpack fails at 8,000 values.
local STRIDE = 2000

local failed, at = {}, argv[1] + 2
while at <= #argv do
  local name, key, first, count, values = argv[at], prefix .. argv[at + 1], argv[at + 2] + 2, argv[at + 3] + 0, argv[at + 4] + 0
  if #failed > 0 and name ~= 'CHECK' then
    break
  end
  local value, step = at + 5, values > 1 and 1 or 0
  at = value + values
  for from = first, first + count - 1, STRIDE do
    local to = math.min(from + STRIDE, first + count) - 1
    if name == 'CHECK' then
      local records = call('HMGET', key, unpack(argv, from, to))
      for i = 1, #records do
        local token = records[i] and sub(records[i], 1, ${TOKEN_LENGTH}) or ''
        if token ~= argv[value] then
          failed[#failed + 1] = { from + i - 3, token }
        end
        value = value + step
      end
    elseif name == 'PUBLISH' then
      redis.pcall(name, key, argv[from])
    elseif name == 'TALLY' then
      if call('HINCRBY', key, argv[from], argv[value]) == argv[value] + 0 then
        call('PEXPIRE', key, ${2 * FLOW_WINDOW_MS})
      end
    elseif name == 'LOWER' then
      call('ZADD', key, 'LT', argv[value], argv[from])
    elseif values == 0 then
      call(name, key, unpack(argv, from, to))
    else
      local pairs, size, swap = {}, 0, name == 'ZADD'
      for i = from, to do
        if swap then
          pairs[size + 1] = argv[value]
          pairs[size + 2] = argv[i]
        else
          pairs[size + 1] = argv[i]
          pairs[size + 2] = argv[value]
        end
        size, value = size + 2, value + step
      end
      call(name, key, unpack(pairs))
    end
  end
end
return failed
`);
