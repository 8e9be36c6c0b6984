import { script } from '../connection.ts';

/** The script reads this many rows between two looks at its budget. A row's text is at most about 1.5 MB. */
const STRIDE = 16;

/** ARGV: a budget in bytes, and ids. Gives the texts of the first rows, and stops soon after they fill the budget. */
export const ROWS = script(/* lua */ `
local hash, argv, call = KEYS[1] .. 'rows', ARGV, redis.call
local texts, count, left = {}, 0, argv[1] + 0
for from = 2, #argv, ${STRIDE} do
  local some = call('HMGET', hash, unpack(argv, from, math.min(from + ${STRIDE - 1}, #argv)))
  for i = 1, #some do
    local text = some[i]
    count = count + 1
    texts[count] = text
    left = left - (text and #text or 0)
    if left <= 0 then
      return texts
    end
  end
end
return texts
`);
