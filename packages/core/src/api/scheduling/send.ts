import { notFound, OperantError, show } from '../../base/errors.ts';
import { isStorable } from '../../base/input/checks.ts';
import type { Connections } from '../../commit/connections.ts';
import { definitionOf } from '../../definition/definition.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { Registry } from '../../definition/registry.ts';
import type { ByKey } from '../../features/keys/index.ts';
import { holderAmong, isByKey, rowsByKey } from '../../features/keys/index.ts';
import type { Sender, SendOptions } from '../../features/messages/index.ts';
import type { Row } from '../../model/row.ts';
import { endingAs, hasEnded } from '../../model/row.ts';
import type { StoreAccess } from '../../ports/store-access.ts';

/** Tells `send(id, name, …)` from `send(Class, { key }, name, …)`. `rest` is the arguments after the first. */
export function send(
  parts: { connections: Connections; registry: Registry; sender: Sender },
  target: OperationClass | string,
  rest: unknown[],
): Promise<boolean> {
  const by = isByKey(target, rest[0]) ? rest[0] : undefined;
  const [name, value, options = {}] = rest.slice(by === undefined ? 0 : 1) as [string, unknown, SendOptions?];
  const label = typeof target === 'function' ? definitionOf(target).policy.name : target;

  const findById = async (access: StoreAccess): Promise<Row> => {
    const row = isStorable(target) ? await access.readOne(target) : undefined;
    if (row) return row;
    throw notFound(label);
  };
  // A successor starts only after the holder before it, so the message is for the oldest that can still take one.
  const findByKey = async (access: StoreAccess): Promise<Row> => {
    const holders = await rowsByKey(parts, target, by as ByKey, access);
    const row = holders.find((holder) => !hasEnded(endingAs(holder) ?? holder.state)) ?? holderAmong(holders);
    if (row) return row;
    throw new OperantError(
      'NOT_FOUND',
      `No operation of ${label} has the key ${show(by?.key)}, so the message was not sent.`,
    );
  };
  const isById = by === undefined && typeof target !== 'function';
  return parts.sender.send(
    parts.connections,
    isById ? label : `${label}\t${String(by?.key)}`,
    isById ? findById : findByKey,
    { name, value, options },
  );
}
