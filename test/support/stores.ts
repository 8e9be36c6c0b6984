import { parseAddress } from '../../packages/operant/src/address.ts';
import { openStore } from '../../packages/operant/src/drivers.ts';
import { recordingLogger } from './apps.ts';

/** The entries that keys, lists, deadlines and limits have in a store. */
export async function leftovers({ store: address, namespace }) {
  const store = await openStore(parseAddress('store', address), namespace, recordingLogger());
  const kinds = ['key', 'page', 'chore', 'deadline', 'limit'];
  return Promise.all(kinds.map((kind) => store.scan(kind, { limit: 10 })))
    .then((pages) => pages.flatMap(({ entries }) => entries))
    .finally(() => store.close());
}
