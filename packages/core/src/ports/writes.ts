import { newToken } from '../model/ids.ts';
import type { Row } from '../model/row.ts';
import type { Entry, EntryWrite, NewEntry, RowWrite } from './store.ts';

/** A class and not a literal, for the reason that `model/next-row.ts` gives. */
class Change implements RowWrite {
  readonly kind: undefined;

  constructor(
    readonly key: string,
    readonly before: Row | undefined,
    readonly after: Row | undefined,
  ) {}
}

export function insertRow(after: Row): RowWrite {
  return new Change(after.id, undefined, after);
}

export function updateRow(before: Row, after: Row): RowWrite {
  return new Change(after.id, before, after);
}

export function deleteRow(before: Row): RowWrite {
  return new Change(before.id, before, undefined);
}

/** `before` is the entry as it was read, undefined if it must not exist yet, or `'any'` for a write with no condition. */
export function putEntry({ kind, key, at, data }: NewEntry, before: EntryWrite['before']): EntryWrite {
  return { kind, key, before, after: { kind, key, token: newToken(), at, data } };
}

/** `putEntry` for an entry whose time is when an Operator must act on it. */
export function setTimer(entry: NewEntry, before: EntryWrite['before']): EntryWrite {
  return Object.assign(putEntry(entry, before), { isTimer: true });
}

export function deleteEntry({ kind, key }: Pick<Entry, 'kind' | 'key'>, before: Entry | 'any'): EntryWrite {
  return { kind, key, before, after: undefined };
}

/** Names a row or an entry among all records. */
export function recordName({ kind, key }: { readonly kind?: string | undefined; readonly key: string }): string {
  return kind === undefined ? key : `${kind}\t${key}`;
}
