import { script } from '../connection.ts';

/** Gives { lease, ids } for every lease with claims, and forgets the leases that have none. */
export const CLAIMS = script(/* lua */ `
local prefix, claims = KEYS[1], {}
for _, lease in ipairs(redis.call('SMEMBERS', prefix .. 'runners')) do
  local ids = redis.call('SMEMBERS', prefix .. 'running:' .. lease)
  if #ids > 0 then
    claims[#claims + 1] = { lease, ids }
  else
    redis.call('SREM', prefix .. 'runners', lease)
  end
end
return claims
`);
