import { script } from '../connection.ts';
import { LIBRARY } from './library.ts';

/** ARGV: a list of `TermRange` as JSON. Gives the terms of each, joined. */
export const TERMS = script(/* lua */ `${LIBRARY}
local key, found = prefix .. 'terms', {}
for i, range in ipairs(cjson.decode(ARGV[1])) do
  local low, high = '(' .. range.after, '(' .. range.before
  local terms = range.descending and call('ZRANGE', key, high, low, 'BYLEX', 'REV', 'LIMIT', '0', range.limit)
    or call('ZRANGE', key, low, high, 'BYLEX', 'LIMIT', '0', range.limit)
  found[i] = table.concat(terms, SEPARATOR)
end
return found
`);
