import type { Connections } from '../../commit/connections.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { idIn } from '../../model/row.ts';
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

/** Deletes each selection whose search or references hold one of these texts. */
export async function eraseSelections(store: StoreGateway, texts: ReadonlySet<string>): Promise<void> {
  const searched = [...texts].map((text) => JSON.stringify(text).slice(1, -1).toLowerCase());
  const mentions = ({ kind, data }: Entry): boolean => {
    if (kind === 'selected') return (data as string[]).some((reference) => texts.has(idIn(reference)));
    const text = JSON.stringify(data).toLowerCase();
    return searched.some((one) => text.includes(one));
  };
  const all: { kind: string; key: string; selection: string | undefined; mentions: boolean }[] = [];
  for (const kind of ['selection', 'selected'] satisfies SelectionKind[])
    for await (const page of store.scan(kind))
      for (const entry of page)
        all.push({ kind, key: entry.key, selection: entry.key.split('/')[0], mentions: mentions(entry) });
  const affected = new Set(all.filter((part) => part.mentions).map(({ selection }) => selection));
  await store.commitAll(all.filter(({ selection }) => affected.has(selection)).map((part) => deleteEntry(part, 'any')));
}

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
