import { OperantError, show } from '../../base/errors.ts';
import { hasEnded, type Row, referenceTo } from '../../model/row.ts';
import type { EntryWrite } from '../../ports/store.ts';
import type { FeatureContext } from '../feature.ts';
import { holdsKeyAt, readKey, unfinished } from './holders.ts';

/** For an operation that is retried, released or run at once: the writes that take its key, or an error that names the holder. */
export async function retakeKey(
  { connections, registry }: FeatureContext,
  row: Row,
  isRelease: boolean,
): Promise<EntryWrite[] | OperantError> {
  const key = row.features?.key;
  if (key === undefined) return [];
  const { name } = row.policy;
  const store = await connections.store();
  const holders = await readKey(store, await registry.namesOf(name), key);
  const isRival = (other: Row): boolean =>
    isRelease ? couldRunBeside(row, other) : holdsKeyAt(other, store.clock.now());
  const holder = holders.rows.find((other) => other.id !== row.id && isRival(other));
  if (!holder) return holders.giveTo(isRelease ? unfinished(holders.rows) : [row]);
  const message = `The key ${show(key)} of ${name} is held by ${holder.id}, which is ${holder.state}. Wait until it is free, or use another.`;
  return new OperantError('KEY_HELD', message, { ids: [holder.id] });
}

/** Only an import gives one key to two operations of which neither awaits the other. */
function couldRunBeside(row: Row, other: Row): boolean {
  const awaits = (first: Row, second: Row): boolean => !!first.features?.after?.tail.includes(referenceTo(second));
  return !hasEnded(other.state) && other.state !== 'held' && !awaits(row, other) && !awaits(other, row);
}
