import { script } from '../connection.ts';

/** ARGV: a line and a limit, in turn. Gives the first members of each line. */
export const LINES = script(/* lua */ `
local fronts = {}
for i = 1, #ARGV, 2 do
  local line = ARGV[i]
  fronts[#fronts + 1] = redis.call('ZRANGE', KEYS[1] .. 'lines', '[' .. line .. '\\t', '(' .. line .. '\\n', 'BYLEX', 'LIMIT', 0, ARGV[i + 1])
end
return fronts
`);
