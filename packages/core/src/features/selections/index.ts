import type { StoreGateway } from '../../commit/gateway.ts';
import type { Entry } from '../../ports/store.ts';
import { deleteEntry, setTimer } from '../../ports/writes.ts';
import type { Feature } from '../feature.ts';

const SELECTION = 'selection';

/**
 * Selections: the operations that a person was shown before a bulk action, so that the action touches those and no others.
 * They are in the store because the confirmation may reach another process. Each part is a timer, and is deleted at its time.
 */
export const selections: Feature = {
  createService: ({ connections }) => ({
    timers: {
      [SELECTION]: async (parts) => (await connections.store()).commit(parts.map((part) => deleteEntry(part, 'any'))),
    },
  }),
};

export function readSelectionPart<Data>(store: StoreGateway, key: string): Promise<Entry<Data> | undefined> {
  return store.entry(SELECTION, key);
}

/** Resolves to the stored part, or to undefined if `before` is no longer what is stored. */
export async function writeSelectionPart<Data>(
  store: StoreGateway,
  part: Pick<Entry<Data>, 'key' | 'at' | 'data'>,
  before: Entry | undefined,
): Promise<Entry<Data> | undefined> {
  const write = setTimer({ ...part, kind: SELECTION }, before);
  return (await store.commit([write])) ? (write.after as Entry<Data>) : undefined;
}
