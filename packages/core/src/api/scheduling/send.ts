import type { Eventual } from '../../base/async/eventual.ts';
import { invalid, notFound, OperantError, show } from '../../base/errors.ts';
import { checkKeys, isStorable } from '../../base/input/checks.ts';
import { NOW } from '../../base/time/when.ts';
import { withPinnedTransaction } from '../../commit/user-transaction.ts';
import { definitionOf } from '../../definition/definition.ts';
import { prepareDraft } from '../../definition/draft.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { FeatureContext } from '../../features/feature.ts';
import type { ByKey } from '../../features/keys/index.ts';
import { holderAmong, isByKey, rowsByKey } from '../../features/keys/index.ts';
import type { Addressee, Sender, SendOptions } from '../../features/workflows/index.ts';
import { takesMessages } from '../../features/workflows/index.ts';
import { duplicateOf, type Row } from '../../model/row.ts';
import type { Draft } from '../../model/transitions.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import type { Settings } from '../settings.ts';

interface SendParts extends Pick<FeatureContext, 'connections' | 'registry'> {
  readonly features: FeatureSet;
  readonly sender: Sender;
  readonly settings: Settings;
}

/** The holder of a key. */
export interface SendTarget<Payload = unknown> extends ByKey {
  /** The payload of an operation to start if the key is free. The message is then never left unread without a successor. */
  start?: Payload;
}

/** Tells `send(id, name, …)` from `send(Class, { key }, name, …)`. `rest` is the arguments after the first. */
export function send(parts: SendParts, target: OperationClass | string, rest: unknown[]): Eventual<boolean> {
  const isById = !isByKey(target, rest[0]);
  const [name, value, options = {}] = rest.slice(isById ? 0 : 1) as [string, unknown, SendOptions?];
  const addressee = isById ? byId(target as string) : byKey(parts, target, rest[0] as SendTarget);
  return withPinnedTransaction(parts.settings.pinTransaction, options, (own) =>
    parts.sender.send(parts.connections, addressee, { name, value, options: own }),
  );
}

function byId(id: string): Addressee {
  const find = async (access: StoreAccess): Promise<Row> => {
    const row = isStorable(id) ? await access.readOne(id) : undefined;
    const holderId = duplicateOf(row);
    if (row) return (holderId && (await access.readOne(holderId))) || row;
    throw notFound(id);
  };
  return { label: id, definition: undefined, target: { find } };
}

function byKey(parts: SendParts, Class: OperationClass | string, by: SendTarget): Addressee {
  checkKeys('The holder in send()', by, ['key', 'start']);
  const { registry, features } = parts;
  const { key } = by;
  if (key === undefined) throw invalid('key', key, 'send() needs the key of the operation that the message is for.');
  const definition = typeof Class === 'function' ? definitionOf(Class) : undefined;
  const name = definition?.policy.name ?? Class;
  // A successor starts only after the holder before it, so the message is for the oldest that can still take one.
  const find = async (access: StoreAccess): Promise<Row> => {
    const holders = await rowsByKey(parts, Class, { key }, access);
    const row = holders.find(takesMessages) ?? holderAmong(holders);
    if (row) return row;
    throw new OperantError(
      'NOT_FOUND',
      `No operation of ${name} has the key ${show(key)}, so the message was not sent.`,
    );
  };
  const start = async (): Promise<Draft> => {
    const options = { id: undefined, key, ifExists: 'keep' };
    return prepareDraft(features, (await registry.discover()).require(Class), NOW, by.start, options);
  };
  return { label: `${name}\t${String(key)}`, definition, target: 'start' in by ? { start } : { find } };
}
