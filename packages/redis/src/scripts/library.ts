import { ID_LENGTH } from '@operant/core';

/** Functions that the reading scripts share. */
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

-- Gives ids, states and bodies as three texts, which costs the client far less than three lists.
-- Reads in growing steps and stops past 4 MB, so large payloads cannot hold up the server.
-- The second result is whether it read them all.
local function readRows(ids)
  local states, bodies, size, done, step = {}, {}, 0, 0, 8
  while done < #ids and size < 4194304 do
    local last = math.min(done + step, #ids)
    local someStates = redis.call('HMGET', prefix .. 'state', unpack(ids, done + 1, last))
    local someBodies = redis.call('HMGET', prefix .. 'body', unpack(ids, done + 1, last))
    for i = 1, last - done do
      local state, body = someStates[i] or '', someBodies[i] or ''
      states[done + i], bodies[done + i] = state, body
      size = size + #state + #body
    end
    done, step = last, math.min(step * 2, 128)
  end
  return { table.concat(ids, '\\n', 1, done), table.concat(states, '\\n'), table.concat(bodies, '\\n') }, done == #ids
end
`;
