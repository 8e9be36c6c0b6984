import { hash } from 'node:crypto';
import type { Row } from '../../../model/row.ts';
import type { JournalEntry } from '../journal/entry.ts';

/** What makes one piece of work differ from the same step done anew. */
export interface WorkIdentity {
  readonly row: Row;
  /** That of the journal's entry, which need not exist yet. */
  readonly key: string;
  readonly name: string;
  readonly rewinds: number;
  readonly renewals: JournalEntry['renewals'];
}

/**
 * It is worked out and not stored, so it is the same after a crash that came before any write. It has the form of a UUID,
 * which every API takes, whatever the id and the name are.
 */
export function idempotencyKeyOf({ row, key, name, rewinds, renewals }: WorkIdentity, use: 'work' | 'undo'): string {
  const { continued = 0, replaced = 0 } = row.features ?? {};
  const counts = [continued, replaced, rewinds, renewals];
  // The docs of 0.2.0 had users write this key, and the other side may have seen it already.
  if (!row.policy.format && use === 'work' && counts.every((count) => count === 0)) return `${row.id} ${name}`;
  const hex = hash('sha256', [row.position, ...counts, use, key].join('\t'));
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}
