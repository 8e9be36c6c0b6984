import { KeyedMutex } from '../../base/async/keyed-mutex.ts';
import type { ErrorCode } from '../../base/errors.ts';
import { invalid, OperantError, show } from '../../base/errors.ts';
import { checkKeys, checkName, checkText } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import { encode } from '../../base/values/codec.ts';
import { keyFor } from '../../base/values/key-for.ts';
import type { Connections } from '../../commit/connections.ts';
import type { Events } from '../../commit/events.ts';
import type { RowWithWrites } from '../../commit/row-update.ts';
import type { UserTransaction } from '../../commit/user-transaction.ts';
import { inUserTransaction } from '../../commit/user-transaction.ts';
import type { NewItem } from '../../commit/value-list.ts';
import { appendItems } from '../../commit/value-list.ts';
import { newToken } from '../../model/ids.ts';
import { resume } from '../../model/moves.ts';
import type { Row } from '../../model/row.ts';
import { endingAs, hasEnded, waitOf } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { putEntry, updateRow } from '../../ports/writes.ts';
import type { MessageDetails } from './inbox.ts';
import { RECEIPT, receiptOf } from './inbox.ts';

export interface SendOptions {
  /** Makes the call safe to repeat: of the messages with one name and this id, only the first is stored. */
  id?: string | number;
  /** Your own open transaction: the message commits or rolls back with it. Not on Redis. */
  tx?: UserTransaction;
}

/** `app.send`. */
export class Sender {
  /** The messages that one app sends to one operation wait for each other, so that they keep their order and do not race. */
  readonly #mutex = new KeyedMutex();

  constructor(private readonly events: Events) {}

  /** `target` is any text that stands for the operation that `find` reads. Resolves to false for a repeated message. */
  send(
    connections: Connections,
    target: string,
    find: (access: StoreAccess) => Promise<Row>,
    { name, value, options }: { name: string; value: unknown; options: SendOptions },
  ): Promise<boolean> {
    checkKeys('send()', options, ['id', 'tx']);
    checkName('The name of a message', name);
    // `receive` gives undefined for a timeout, so a message with no value must give something else.
    const text = encode('message', value === undefined ? true : value, LIMITS.payloadBytes);
    const hasId = options.id !== undefined;
    if (hasId && checkText('id', options.id).trim() === '') throw invalid('id', options.id, 'must not be empty.');
    const receipt = hasId ? keyFor(name, String(options.id)) : newToken();

    const send = async (): Promise<boolean> => {
      const store = await connections.store();
      const access = options.tx === undefined ? store : inUserTransaction(store, options.tx, connections.fence);
      for (let hasTried = false; ; hasTried = true) {
        const row = await find(access);
        const note = receiptOf(row.position, receipt);
        // With no id, a receipt can only be this call's own, from a write whose reply was lost.
        if ((hasId || hasTried) && (await access.entry(RECEIPT, note.key))) return !hasId;
        const now = store.clock.now();
        const { row: next, writes } = withMessage(row, { name, value: text, details: { at: now, receipt } }, now);
        if (!(await access.commit([updateRow(row, next), putEntry(note, undefined), ...writes]))) continue;
        if (next.state !== row.state && access === store) this.events.entered(next);
        return true;
      }
    };
    // A user's transaction may hold the row, and must not queue behind a call that is waiting for that lock.
    return options.tx === undefined ? this.#mutex.runExclusive(target, send) : send();
  }
}

/** The row with the message in its inbox, and resumed if it was waiting for that. Throws if it can take none. */
export function withMessage(row: Row, message: NewItem<MessageDetails>, now: number): RowWithWrites {
  const { id, state, features } = row;
  const outcome = endingAs(row) ?? state;
  const refuse = (code: ErrorCode, problem: string): OperantError =>
    new OperantError(code, `The message ${show(message.name)} was not sent, because ${id} ${problem}`, { ids: [id] });
  if (hasEnded(outcome)) throw refuse('WRONG_STATE', `has ended: it is ${outcome}.`);
  if ((features?.inbox?.length ?? 0) >= LIMITS.messages)
    throw refuse(
      'LIMIT_EXCEEDED',
      `has had ${LIMITS.messages} messages, which is the limit. Have it dispatch another operation to take over.`,
    );
  const { list, writes } = appendItems(features?.inbox, [message]);
  const isAwaited = waitOf(row)?.messages?.names.includes(message.name);
  return { row: withFeatureState(isAwaited ? resume(row, now) : row, { inbox: list }), writes };
}
