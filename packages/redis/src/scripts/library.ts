import { FORMAT, SEPARATOR } from '@operant/core';

/** What the scripts share. */
export const LIBRARY = /* lua */ `
local prefix, call, sub = KEYS[1], redis.call, string.sub
local SEPARATOR = '\\${SEPARATOR.charCodeAt(0)}'

local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- The number of a format that this code must not write to, or nil.
local function newerFormat()
  local format = tonumber(call('GET', prefix .. 'format'))
  return format and format > ${FORMAT} and format or nil
end
`;
