import { IDS_IN_A_PAGE } from '@operant/core';
import { script } from '../connection.ts';

/** ARGV: a cursor. Gives the next cursor, and some ids without their bodies. HSCAN has NOVALUES only from Redis 7.4 on. */
export const IDS = script(/* lua */ `
local cursor, found = unpack(redis.call('HSCAN', KEYS[1] .. 'bodies', ARGV[1], 'COUNT', ${IDS_IN_A_PAGE}))
local ids = {}
for i = 1, #found, 2 do
  ids[#ids + 1] = found[i]
end
return { cursor, ids }
`);
