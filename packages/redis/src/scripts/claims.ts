import { script } from '../connection.ts';

/** Gives { lease, ids } for every lease with claims, and forgets the leases that have none. */
export const CLAIMS = script(/* lua */ `
local prefix, claims = KEYS[1], {}
for _, lease in ipairs(redis.call('SMEMBERS', prefix .. 'claimants')) do
  local ids = redis.call('SMEMBERS', prefix .. 'claims:' .. lease)
  if #ids > 0 then
    claims[#claims + 1] = { lease, ids }
  else
    redis.call('SREM', prefix .. 'claimants', lease)
  end
end
return claims
`);
