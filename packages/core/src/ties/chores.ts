import { newToken } from '../state/ids.ts';
import type { State } from '../state/row.ts';
import type { Ties } from '../state/ties.ts';
import type { EntryWrite } from '../store/contract.ts';
import { putEntry } from '../store/writes.ts';

export const CHORE = 'chore';

/** Work that a write leaves for the Operator. It is stored with that write, and doing it twice does no harm. */
export type Chore =
  /** Tell these operations' dependencies that they are awaited. */
  | { readonly task: 'link'; readonly ids: readonly string[] }
  /** Tell the dependants of an operation that has ended, and let go of the dependencies that were spared for it. */
  | ({ readonly task: 'notify'; readonly of: string; readonly outcome: State | 'deleted' } & Pick<
      Ties,
      'dependants' | 'after' | 'spares'
    >)
  /** Remove a deleted operation from its key's entry. */
  | { readonly task: 'free key'; readonly name: string; readonly key: string }
  | ({ readonly task: 'drop steps' } & Pick<Ties, 'steps'>)
  /** Hand on the places of a line that an operation was taken out of. */
  | { readonly task: 'review'; readonly line: string };

export function leaveChore(chore: Chore, at = 0): EntryWrite {
  return putEntry({ kind: CHORE, key: newToken(), at, data: chore }, 'any');
}
