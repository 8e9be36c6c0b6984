import { OperantError, show } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import type { StoreClient } from '../store/client.ts';
import type { EntryWrite } from '../store/contract.ts';
import { holdsAt, readKey } from './holders.ts';
import { namesOf } from './lookup.ts';

/** For an operation that becomes unfinished outside scheduling: the write that takes its key, or the error that names its holder. */
export async function retakeKey(runtime: Runtime, client: StoreClient, row: Row): Promise<EntryWrite[] | OperantError> {
  const key = row.ties?.key;
  if (key === undefined) return [];
  const { name } = row.policy;
  const state = await readKey(client, await namesOf(runtime, name), key);
  const holder = state.rows.find((other) => other.id !== row.id && holdsAt(other, client.clock.now()));
  if (!holder) return state.take([row]);
  const message = `The key ${show(key)} of ${name} is held by ${holder.id}, which is ${holder.state}. Wait until it is free, or use another.`;
  return new OperantError('KEY_HELD', message, { ids: [holder.id] });
}
