import { script } from '../connection.ts';

/** ARGV: pairs of a waitlist and a limit. Gives the first members of each waitlist. */
export const WAITLISTS = script(/* lua */ `
local fronts = {}
for i = 1, #ARGV, 2 do
  local name = ARGV[i]
  fronts[#fronts + 1] = redis.call('ZRANGE', KEYS[1] .. 'lines', '[' .. name .. '\\t', '(' .. name .. '\\n', 'BYLEX', 'LIMIT', 0, ARGV[i + 1])
end
return fronts
`);
