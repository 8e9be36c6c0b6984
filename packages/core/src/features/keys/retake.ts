import { OperantError, show } from '../../base/errors.ts';
import type { Row } from '../../model/row.ts';
import type { EntryWrite } from '../../ports/store.ts';
import type { FeatureContext } from '../feature.ts';
import { holdsKeyAt, readKey } from './holders.ts';

/** For an operation that is retried or run at once: the writes that take its key, or an error that names the holder. */
export async function retakeKey(
  { connections, registry }: FeatureContext,
  row: Row,
): Promise<EntryWrite[] | OperantError> {
  const key = row.features?.key;
  if (key === undefined) return [];
  const { name } = row.policy;
  const store = await connections.store();
  const holders = await readKey(store, await registry.namesOf(name), key);
  const holder = holders.rows.find((other) => other.id !== row.id && holdsKeyAt(other, store.clock.now()));
  if (!holder) return holders.giveTo([row]);
  const message = `The key ${show(key)} of ${name} is held by ${holder.id}, which is ${holder.state}. Wait until it is free, or use another.`;
  return new OperantError('KEY_HELD', message, { ids: [holder.id] });
}
