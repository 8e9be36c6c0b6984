import { OperantError, show } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import type { EntryWrite } from '../store/contract.ts';
import { readKey, unfinished } from './holders.ts';

/** For an operation that becomes unfinished outside scheduling: the write that takes its key, or the error that names its holder. */
export async function retakeKey(runtime: Runtime, access: Access, row: Row): Promise<EntryWrite[] | OperantError> {
  const key = row.ties?.key;
  if (key === undefined) return [];
  const { name } = row.policy;
  const names = (await runtime.registry.discover()).find(name)?.names ?? [];
  const state = await readKey(access, [...new Set([name, ...names])], key);
  const holder = unfinished(state.rows).find(({ id }) => id !== row.id);
  if (!holder) return [state.take([row])];
  const message = `The key ${show(key)} of ${name} is held by ${holder.id}, which is ${holder.state}. Wait for that, or cancel it.`;
  return new OperantError('KEY_HELD', message, { ids: [holder.id] });
}
