import type { ErrorCode } from '../../../base/errors.ts';
import { OperantError, show } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import type { RowWithWrites } from '../../../commit/row-update.ts';
import type { NewItem } from '../../../commit/value-list.ts';
import { appendItems } from '../../../commit/value-list.ts';
import type { FeatureState } from '../../../model/feature-state.ts';
import { resume } from '../../../model/moves.ts';
import type { Row } from '../../../model/row.ts';
import { endingAs, hasEnded, waitOf } from '../../../model/row.ts';
import { withFeatureState } from '../../../model/transitions.ts';
import type { EntryWrite } from '../../../ports/store.ts';
import { putEntry } from '../../../ports/writes.ts';
import type { MessageKind } from '../journal/events.ts';
import type { MessageDetails } from './inbox.ts';
import { receiptOf } from './receipts.ts';

export type NewMessage = NewItem<MessageDetails>;

export function takesMessages(row: Row): boolean {
  return !hasEnded(endingAs(row) ?? row.state);
}

/** The row's counts of unread messages, with messages of these kinds added or, with a `sign` of -1, received. */
export function unreadAfter(
  features: FeatureState | null,
  kinds: readonly (MessageKind | undefined)[],
  sign: 1 | -1,
): FeatureState {
  const count = (before = 0, isCounted: (kind: MessageKind | undefined) => boolean): number | undefined =>
    Math.max(before + sign * kinds.filter(isCounted).length, 0) || undefined;
  return {
    unread: count(features?.unread, (kind) => kind !== undefined),
    toHandOver: count(features?.toHandOver, (kind) => kind === 'start' || kind === 'inherited'),
  };
}

/** The feature state of an operation with these messages added to its inbox, and the writes that go with it. */
export function inboxWith(
  { position, features }: Pick<Row, 'position' | 'features'>,
  messages: readonly NewMessage[],
): { state: FeatureState; writes: EntryWrite[] } {
  const { list, writes } = appendItems(features?.inbox, messages);
  const kinds = messages.map(({ details }) => details.kind);
  const receipts = messages.map(({ details }) =>
    putEntry(receiptOf(position, details.receipt), details.kind === 'inherited' ? 'any' : undefined),
  );
  return { state: { inbox: list, ...unreadAfter(features, kinds, 1) }, writes: [...receipts, ...writes] };
}

/** The row with the messages in its inbox, and resumed if it was waiting for one. */
export function withMessages(row: Row, messages: readonly NewMessage[], now: number): RowWithWrites {
  const { state, writes } = inboxWith(row, messages);
  const names = waitOf(row)?.messages?.names;
  const isAwaited = messages.some(({ name }) => names?.includes(name));
  return { row: withFeatureState(isAwaited ? resume(row, now) : row, state), writes };
}

/** Throws if the operation can take no further message. */
export function checkTakes(row: Row, name: string): void {
  const { id, state, features } = row;
  const refuse = (code: ErrorCode, problem: string): OperantError =>
    new OperantError(code, `The message ${show(name)} was not sent, because ${id} ${problem}`, { ids: [id] });
  if (!takesMessages(row)) throw refuse('WRONG_STATE', `has ended: it is ${endingAs(row) ?? state}.`);
  if ((features?.inbox?.length ?? 0) - (features?.inboxCursor?.from ?? 0) >= LIMITS.messages)
    throw refuse(
      'LIMIT_EXCEEDED',
      `has had ${LIMITS.messages} messages, which is the limit. Have it start afresh with this.continueWith().`,
    );
}
