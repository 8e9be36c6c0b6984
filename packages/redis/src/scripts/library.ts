import { ID_LENGTH } from '@operant/core';

/**
 * Functions that the reading scripts share. Those scripts give ids, never rows: Lua hashes every byte of
 * every text that it holds, so rows are read with plain commands.
 */
export const LIBRARY = /* lua */ `
local prefix = KEYS[1]

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- A member of a lane is the id, or the position followed by an id that the user chose.
local function idOf(member)
  return #member > ${ID_LENGTH} and string.sub(member, ${ID_LENGTH + 1}) or member
end
`;
