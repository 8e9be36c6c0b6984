import type { Eventual } from '../../../base/async/eventual.ts';
import { KeyedMutex } from '../../../base/async/keyed-mutex.ts';
import { defined, invalid, show } from '../../../base/errors.ts';
import { checkKeys, checkName, checkText } from '../../../base/input/checks.ts';
import { LIMITS } from '../../../base/limits.ts';
import { encode } from '../../../base/values/codec.ts';
import { keyFor } from '../../../base/values/key-for.ts';
import type { Connections } from '../../../commit/connections.ts';
import type { UserTransaction } from '../../../commit/user-transaction.ts';
import { inUserTransaction } from '../../../commit/user-transaction.ts';
import type { Definition } from '../../../definition/definition.ts';
import { acceptValue, withOwnDefaults } from '../../../definition/payload.ts';
import { newId, newToken } from '../../../model/ids.ts';
import type { Policy } from '../../../model/policy.ts';
import { decodePolicy } from '../../../model/policy.ts';
import type { Row } from '../../../model/row.ts';
import { handsOver, referenceTo } from '../../../model/row.ts';
import type { Draft } from '../../../model/transitions.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import type { FeatureContext } from '../../feature.ts';
import type { NewMessage } from './append.ts';
import { checkTakes, takesMessages } from './append.ts';
import type { Parcel } from './inbox.ts';
import type { Route, Start } from './key-delivery.ts';
import { deliverTo, handOver, holdersOf, keyStillHeld, startOf, startWith } from './key-delivery.ts';
import { expiringReceipt, hasExpiringReceipt, ID_LIFETIME, RECEIPT, receiptOf } from './receipts.ts';
import { schemaOfMessage } from './schemas.ts';

export interface SendOptions {
  /** Makes the call safe to repeat: of the messages with one name and this id, only the first is stored. */
  id?: string | number;
  /** Your own open transaction: the message commits or rolls back with it. Not on Redis. */
  tx?: UserTransaction;
}

/** Whom a message is for. */
export interface Addressee {
  /** Any text that stands for it. */
  readonly label: string;
  /** Its class, if the call has named one. */
  readonly definition: Definition | undefined;
  /** Reads the operation. With `start`, it checks and gives the operation to start if the key is free. */
  readonly target: { find(access: StoreAccess): Promise<Row> } | { start(): Eventual<Draft> };
}

/** A message as `app.send` was given it. */
export interface Letter {
  readonly name: string;
  readonly value: unknown;
  readonly options: SendOptions;
}

interface Sending extends Letter, Route {
  readonly definition: Definition | undefined;
  readonly receipt: string;
  readonly hasId: boolean;
}

/** `app.send`. */
export class Sender {
  /** The messages that one app sends to one operation wait for each other, so that they keep their order and do not race. */
  readonly #mutex = new KeyedMutex();

  constructor(private readonly context: FeatureContext) {}

  /** Resolves to false for a repeated message. */
  send(connections: Connections, { label, definition, target }: Addressee, letter: Letter): Promise<boolean> {
    const { name, options } = letter;
    checkKeys('send()', options, ['id', 'tx']);
    checkName('The name of a message', name);
    const { id, tx } = options;
    const hasId = id !== undefined;
    if (hasId && checkText('id', id).trim() === '') throw invalid('id', id, 'must not be empty.');
    const receipt = hasId ? keyFor(name, String(id)) : newToken();

    const send = async (): Promise<boolean> => {
      const store = await connections.store();
      const access = tx === undefined ? store : inUserTransaction(store, tx, connections.fence);
      const sending: Sending = { ...letter, connections, access, tx, definition, receipt, hasId };
      return 'find' in target
        ? this.#sendTo(target.find, sending)
        : this.#sendOrStart(startOf(await target.start()), sending);
    };
    // A user's transaction may hold the row, and must not queue behind a call that is waiting for that lock.
    return tx === undefined ? this.#mutex.runExclusive(label, send) : send();
  }

  async #sendTo(find: (access: StoreAccess) => Promise<Row>, sending: Sending): Promise<boolean> {
    const { access, name, hasId } = sending;
    let message: NewMessage | undefined;
    for (let tried: Row | undefined; ; ) {
      const row = await find(access);
      // With no id, a receipt can only be this call's own, from a write whose reply was lost.
      if ((hasId || tried) && (await hasReceipt(sending, hasId ? row : defined(tried)))) return !hasId;
      checkTakes(row, name);
      message ??= await this.#messageOf(sending, row.policy);
      if (await deliverTo(this.context, sending, row, [await stamped(message, sending)], [])) return true;
      tried = row;
    }
  }

  async #sendOrStart(start: Start, sending: Sending): Promise<boolean> {
    const { connections, access, name, hasId, receipt } = sending;
    const { clock } = await connections.store();
    const plain = await this.#messageOf(sending, decodePolicy(start.policy));
    const parcel: Parcel<Start> = [defined(plain.value), start];
    const message: NewMessage = { name, value: JSON.stringify(parcel), details: { ...plain.details, kind: 'start' } };
    const { names, key } = defined(start.keyRequest);
    const subjects = hasId ? names.map((className) => [className, key, receipt]) : [];

    for (let tried: Pick<Row, 'position'> | undefined; ; ) {
      if (tried && !hasId && (await hasReceipt(sending, tried))) return true;
      const holders = await holdersOf(access, start);
      // Its unread messages are older than this one.
      const earlier = sending.tx === undefined && holders.rows.find(handsOver);
      if (earlier) {
        await handOver(this.context, referenceTo(earlier));
        continue;
      }
      for (const subject of subjects) if (await hasExpiringReceipt(access, subject)) return false;
      for (const row of hasId ? holders.rows : []) if (await hasReceipt(sending, row)) return false;

      const holder = holders.rows.find(takesMessages);
      if (holder) checkTakes(holder, name);
      const messages = [await stamped(message, sending)];
      const writes = subjects
        .slice(0, 1)
        .map((subject) => expiringReceipt(subject, clock.now() + ID_LIFETIME, undefined));
      tried = holder ?? { position: newId(clock.now()) };
      const outcome = holder
        ? await deliverTo(this.context, sending, holder, messages, writes)
        : await startWith(this.context, sending, { start, position: tried.position, holders }, messages, writes);
      if (outcome === true) return true;
      if (outcome) throw keyStillHeld(name, outcome);
    }
  }

  /** Checks the value, if the class is known here and has a schema for it. */
  async #messageOf(
    { name, value, receipt, definition: given }: Sending,
    { name: className }: Policy,
  ): Promise<NewMessage> {
    const definition = given ?? (await this.context.registry.discover()).find(className);
    const schema = definition && schemaOfMessage(definition, name);
    const owner = `the message ${show(name)}`;
    const kept = withOwnDefaults(await acceptValue(schema, value, 'value', owner), owner);
    const isEmpty = kept === undefined || undefined;
    const text = encode('message', isEmpty ?? kept, LIMITS.payloadBytes);
    return { name, value: text, details: { at: 0, receipt, kind: 'plain', isEmpty } };
  }
}

async function stamped(message: NewMessage, { connections }: Route): Promise<NewMessage> {
  return { ...message, details: { ...message.details, at: (await connections.store()).clock.now() } };
}

/** A receipt becomes one that expires in a single commit, so reading them in this order misses neither. */
async function hasReceipt({ access, receipt }: Sending, { position }: Pick<Row, 'position'>): Promise<boolean> {
  return (
    !!(await access.entry(RECEIPT, receiptOf(position, receipt).key)) || hasExpiringReceipt(access, [position, receipt])
  );
}
