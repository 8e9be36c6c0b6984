import { script } from '../connection.ts';
import { LIBRARY } from './library.ts';

/** ARGV: the ids, packed. Gives the rows of as many as `readRows` allows. */
export const READ = script(/* lua */ `${LIBRARY}
return (readRows(cmsgpack.unpack(ARGV[1])))
`);
