import { TOKEN_LENGTH } from '@operant/core';
import { script } from '../connection.ts';

/**
 * Checks tokens and, only if all of them hold, runs commands. The client works out the commands, since
 * Lua's time for each item is what limits Redis.
 *
 * ARGV[1] is packed: checks, commands, and a time to publish or ''.
 *   check    { hash, fields, tokens }; the token '' expects no field
 *   command  { name, key, arguments }
 * Gives { check, field, token found } for each check that failed.
 */
export const COMMIT = script(/* lua */ `
local prefix, sub = KEYS[1], string.sub
local checks, commands, wakeAt = unpack(cmsgpack.unpack(ARGV[1]))
-- unpack fails at 8,000 items. The step is even, so that pairs stay together.
local STEP = 4000

local failed = {}
for c, check in ipairs(checks) do
  local fields, tokens = check[2], check[3]
  for from = 0, #fields - 1, STEP do
    local values = redis.call('HMGET', prefix .. check[1], unpack(fields, from + 1, math.min(from + STEP, #fields)))
    for i = 1, #values do
      local value = values[i]
      local token = value and sub(value, 1, ${TOKEN_LENGTH}) or ''
      if token ~= tokens[from + i] then
        failed[#failed + 1] = { c - 1, from + i - 1, token }
      end
    end
  end
end
if #failed > 0 then
  return failed
end

for _, command in ipairs(commands) do
  local arguments = command[3]
  for from = 1, #arguments, STEP do
    redis.call(command[1], prefix .. command[2], unpack(arguments, from, math.min(from + STEP - 1, #arguments)))
  end
end
if wakeAt ~= '' then
  -- Only a hint, and an ACL user may have no channels.
  redis.pcall('PUBLISH', prefix .. 'scheduled', wakeAt)
end
return failed
`);
