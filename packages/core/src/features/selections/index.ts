import type { Connections } from '../../commit/connections.ts';
import type { TimerHandler } from '../../ports/feature.ts';
import type { Entry } from '../../ports/store.ts';
import { deleteEntry, setTimer } from '../../ports/writes.ts';
import type { Feature } from '../feature.ts';

/** A selection has one small entry that says what it is for and how far it is, and any number with its references. */
export type SelectionKind = 'selection' | 'selected';

/**
 * Selections: the operations that a person was shown before a bulk action, so that the action touches those and no others.
 * They are in the store because the confirmation may reach another process. Each entry is a timer, and is deleted at its time.
 */
export const selections: Feature = {
  createService({ connections }) {
    const expire: TimerHandler = async (entries) =>
      (await connections.store()).commit(entries.map((entry) => deleteEntry(entry, 'any')));
    return { timers: { selection: expire, selected: expire } satisfies Record<SelectionKind, TimerHandler> };
  },
};

export class SelectionEntries {
  constructor(private readonly connections: Connections) {}

  async all<Data>(): Promise<Entry<Data>[]> {
    return (await this.connections.store()).all('selection' satisfies SelectionKind);
  }

  async read<Data>(kind: SelectionKind, key: string): Promise<Entry<Data> | undefined> {
    return (await this.connections.store()).entry(kind, key);
  }

  /** Resolves to the stored entry, or to undefined if `before` is no longer what is stored. */
  async write<Data>(
    kind: SelectionKind,
    entry: Pick<Entry<Data>, 'key' | 'at' | 'data'>,
    before?: Entry,
  ): Promise<Entry<Data> | undefined> {
    const write = setTimer({ ...entry, kind }, before);
    const store = await this.connections.store();
    return (await store.commit([write])) ? (write.after as Entry<Data>) : undefined;
  }
}
