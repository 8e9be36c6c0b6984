/** Rule 5, an accepted message is received, handed to a successor, or reported: delivering to a key, and handing over. */

import { defined, OperantError, show } from '../../../base/errors.ts';
import { NOW } from '../../../base/time/when.ts';
import type { Connections } from '../../../commit/connections.ts';
import type { UserTransaction } from '../../../commit/user-transaction.ts';
import { readValues } from '../../../commit/value-list.ts';
import { newId } from '../../../model/ids.ts';
import { decodePolicy, encodePolicy } from '../../../model/policy.ts';
import { describeUnread } from '../../../model/record.ts';
import type { Row } from '../../../model/row.ts';
import { handsOver, referenceTo } from '../../../model/row.ts';
import { withFeatureState } from '../../../model/transitions.ts';
import type { Write } from '../../../ports/store.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import { updateRow } from '../../../ports/writes.ts';
import type { FeatureContext } from '../../feature.ts';
import type { KeyedDraft, KeyHolders } from '../../keys/index.ts';
import { readKey } from '../../keys/index.ts';
import { readHistory } from '../journal/history.ts';
import type { WorkflowState } from '../journal/state.ts';
import { workflowStateOf } from '../journal/state.ts';
import type { NewMessage } from './append.ts';
import { inboxWith, takesMessages, withMessages } from './append.ts';
import type { Message, Parcel } from './inbox.ts';
import { cursorOf, goesToSuccessor, readInbox } from './inbox.ts';

/** One commit hands over no more messages than this. */
const HANDED_AT_ONCE = 200;

/** The operation that a message starts if its key is free. It is plain JSON, so any process can start it later. */
export interface Start extends Pick<KeyedDraft, 'payload' | 'tags' | 'features' | 'keyRequest'> {
  readonly policy: string;
}

export function startOf({ policy, payload, tags, features, keyRequest }: KeyedDraft): Start {
  return {
    policy: encodePolicy(policy),
    payload,
    tags,
    features,
    keyRequest: { ...defined(keyRequest), replaces: false },
  };
}

/** Where a delivery is stored. */
export interface Route {
  readonly connections: Connections;
  readonly access: StoreAccess;
  readonly tx?: UserTransaction | undefined;
}

export function holdersOf(access: StoreAccess, { keyRequest }: Start): Promise<KeyHolders> {
  const { names, key } = defined(keyRequest);
  return readKey(access, names, key);
}

/** Stores messages in the inbox of a row, together with `others`. Resolves to false after a lost race. */
export async function deliverTo(
  { events }: FeatureContext,
  { connections, access, tx }: Route,
  holder: Row,
  messages: readonly NewMessage[],
  others: readonly Write[],
  state?: WorkflowState,
): Promise<boolean> {
  const changed = state ? withFeatureState(holder, state) : holder;
  const { row, writes } = withMessages(changed, messages, (await connections.store()).clock.now());
  if (!(await access.commit([updateRow(holder, row), ...writes, ...others]))) return false;
  if (row.state !== holder.state && tx === undefined) events.entered(row);
  return true;
}

/**
 * Stores a new operation with these messages in its inbox, together with `others`. Resolves to false after a lost race, and
 * to the holder if one that has ended keeps the key.
 */
export async function startWith(
  context: FeatureContext,
  { connections, tx }: Route,
  { start, position, holders }: { start: Start; position: string; holders: KeyHolders },
  messages: readonly NewMessage[],
  others: readonly Write[],
): Promise<boolean | Row> {
  const { state, writes } = inboxWith({ position, features: null }, messages);
  const policy = decodePolicy(start.policy);
  const draft: KeyedDraft = {
    ...start,
    keyHolders: holders,
    id: undefined,
    position,
    policy,
    when: NOW,
    features: { ...start.features, ...state },
  };
  const row = await context.storeWith(connections, draft, [...writes, ...others], tx);
  return !!row && (row.position === position || (!takesMessages(row) && row));
}

/**
 * Gives the unread messages that were sent with `start` to the next holder of a finished operation's key, and starts one if
 * there is none. Each part is committed together with the old row, so it is handed over once.
 */
export async function handOver(context: FeatureContext, reference: string): Promise<void> {
  const { connections, logger } = context;
  const store = await connections.store();
  const route: Route = { connections, access: store };
  let unread: Message[] | undefined;
  for (;;) {
    const [row] = await store.mapReferenced([reference], (found) => found);
    if (!row || !handsOver(row)) return;
    unread ??= await messagesToHandOver(store, row);
    const left = unread.filter(({ index }) => index >= (workflowStateOf(row).handedUpTo ?? 0));
    const texts = await readValues(store, left.slice(0, HANDED_AT_ONCE));
    const outcome = texts.length > 0 && (await handOverPart(context, route, row, left, texts));
    if (texts.length > 0 && typeof outcome === 'boolean') continue;
    const reported = withFeatureState(row, { toHandOver: undefined });
    if (await store.commit([updateRow(row, reported)]))
      return logger.warn({ id: row.id, operation: row.policy.name }, defined(describeUnread(reported)));
  }
}

async function messagesToHandOver(access: StoreAccess, row: Row): Promise<Message[]> {
  const { taken } = await readHistory(access, row);
  const passesOnInherited = workflowStateOf(row).passesOnInherited;
  const messages = await readInbox(access, row.features?.inbox, cursorOf(row, taken));
  return messages.filter(({ isRead, details }) => !isRead && goesToSuccessor(details, !!passesOnInherited));
}

/** `texts` are the values of the first of the messages that are `left`. */
async function handOverPart(
  context: FeatureContext,
  route: Route,
  row: Row,
  left: readonly Message[],
  texts: readonly string[],
): Promise<boolean | Row> {
  const part = left.slice(0, texts.length);
  const messages = part.map(
    ({ name, details }, index): NewMessage => ({
      name,
      value: texts[index],
      details: { ...details, kind: 'inherited' },
    }),
  );
  const { unread = 0, toHandOver = 0, successor } = workflowStateOf(row);
  const handed: WorkflowState = {
    unread: unread - part.length || undefined,
    toHandOver: toHandOver - part.length || undefined,
    handedUpTo: defined(part.at(-1)).index + 1,
  };
  const [, start] = JSON.parse(defined(texts[0])) as Parcel<Start>;
  const holders = await holdersOf(route.access, start);
  // What a later holder has left unread came from an earlier part, so it goes first.
  const latest = holders.rows.findLast(handsOver);
  if (latest && latest.position !== row.position) return handOver(context, referenceTo(latest)).then(() => false);
  const holder = holders.rows.find(takesMessages);
  if (holder) {
    const state: WorkflowState | undefined = holder.position === successor ? undefined : { passesOnInherited: true };
    return deliverTo(context, route, holder, messages, [updateRow(row, withFeatureState(row, handed))], state);
  }
  const position = newId((await route.connections.store()).clock.now());
  const state: WorkflowState = { ...handed, successor: position };
  return startWith(context, route, { start, position, holders }, messages, [
    updateRow(row, withFeatureState(row, state)),
  ]);
}

export function keyStillHeld(name: string, { id, state, features }: Row): OperantError {
  const message = `The message ${show(name)} was not sent, because ${id} is ${state}, and its uniqueFor still holds the key ${show(features?.key)}.`;
  return new OperantError('WRONG_STATE', message, { ids: [id] });
}
