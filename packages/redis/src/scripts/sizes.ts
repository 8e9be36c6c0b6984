import { script } from '../connection.ts';

/** ARGV: ids. Gives the length of each one's row, without a large payload. */
export const SIZES = script(/* lua */ `
local rows, argv, call, sizes = KEYS[1] .. 'rows', ARGV, redis.call, {}
for i = 1, #argv do
  sizes[i] = call('HSTRLEN', rows, argv[i])
end
return sizes
`);
