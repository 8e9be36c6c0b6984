import type { EntryWrite } from '@operant/core';

/** The writes of entries, by the statement that each needs. All but the last two are conditional. */
export interface EntryWritesByVerb {
  readonly insert: EntryWrite[];
  readonly update: EntryWrite[];
  readonly delete: EntryWrite[];
  readonly put: EntryWrite[];
  readonly drop: EntryWrite[];
}

/** Each list is sorted, so that transactions take their locks in the same order. */
export function entryWritesByVerb(writes: readonly EntryWrite[]): EntryWritesByVerb {
  const byVerb: EntryWritesByVerb = { insert: [], update: [], delete: [], put: [], drop: [] };
  for (const write of writes.toSorted((a, b) => (a.key < b.key ? -1 : 1))) {
    const { before, after } = write;
    if (before === 'any') byVerb[after ? 'put' : 'drop'].push(write);
    else byVerb[after ? (before ? 'update' : 'insert') : 'delete'].push(write);
  }
  return byVerb;
}

export function expectedToken({ before }: EntryWrite): string {
  return before === 'any' ? '' : (before?.token ?? '');
}
