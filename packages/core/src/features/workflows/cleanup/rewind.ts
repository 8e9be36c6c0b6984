/** `app.retry(id, { from })`. A rewind is a cleanup of the journal's end, after which the operation runs again. */

import { uniq } from 'es-toolkit';
import { invalid, show } from '../../../base/errors.ts';
import type { Row } from '../../../model/row.ts';
import { withFeatureState } from '../../../model/transitions.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import { readHistory } from '../journal/history.ts';
import type { Journal } from '../journal/journal.ts';
import { unreadAfter } from '../messages/append.ts';

const NAMES_SHOWN = 20;

/** The place of the first entry to take out. Throws if the journal has nothing of that name. */
export async function startOfRewind(access: StoreAccess, row: Row, from: string): Promise<number> {
  const all = (await readHistory(access, row)).entriesOfRun;
  const entries = all.filter(({ isNested, type }) => !isNested && type !== 'patch');
  const named = entries.filter(({ name }) => name === from);
  const entry = named.find(({ type }) => type === 'step' || type === 'call') ?? named[0];
  if (entry) return Math.min(entry.index, all.find(({ within }) => within === from)?.index ?? Infinity);
  const names = uniq(entries.map(({ name }) => show(name)));
  const known = names.slice(0, NAMES_SHOWN).join(', ') + (names.length > NAMES_SHOWN ? ', …' : '');
  throw invalid('from', from, `${row.id} has stored no step, call or wait of that name. It has ${known || 'none'}.`);
}

/** Takes the end out of the journal. The messages that it had received are unread again. */
export function noteRewind(journal: Journal, to: number): Promise<void> {
  const { history } = journal;
  const unread = history.taken.filter((event) => (history.entryOf(event)?.index ?? 0) >= to);
  const kinds = unread.map(({ details }) => details.message);
  const target = history.entriesOfRun.find(({ index }) => index === to);
  return journal.add({ name: target?.within ?? target?.name ?? '', details: { kind: 'rewound', to } }, (row) =>
    withFeatureState(row, unreadAfter(row.features, kinds, 1)),
  ).stored;
}
