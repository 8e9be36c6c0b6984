/** `app.setLimit`: numbers that take the place of a class's, for one group of a limit or for all. */

import type { Eventual } from '../base/async/eventual.ts';
import { invalid, OperantError, show } from '../base/errors.ts';
import { checkKeys, checkName, checkText } from '../base/input/checks.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Definition } from '../definition/definition.ts';
import type { LimitNumbers } from '../definition/limit-options.ts';
import { parseNumbers } from '../definition/limit-options.ts';
import type { OperationClass } from '../definition/operation-class.ts';
import type { Registry } from '../definition/registry.ts';
import { newToken } from '../model/ids.ts';
import type { Limit } from '../model/policy.ts';
import { NONE } from '../model/row.ts';
import type { WakeUp } from '../model/wake-ups.ts';
import { WAKE_UP } from '../model/wake-ups.ts';
import type { Entry } from '../ports/store.ts';
import { deleteEntry, putEntry, setTimer } from '../ports/writes.ts';
import type { LimitIdentity } from './group-state.ts';
import { keyOfLimit } from './group-state.ts';
import { limitsByName, numbersOfClass } from './numbers.ts';

export const OVERRIDE = 'limit override';

/** This entry lists the limits that have ever had an override, so that the others cost no further read. */
const INDEX = { kind: 'version', key: 'limits' };

export interface LimitChange {
  /** What `by` gives for the group. Default: all groups that have no numbers of their own. */
  group?: string | number;
  concurrency?: number | null;
  rate?: LimitNumbers['rate'] | null;
}

export interface StoredLimitChange {
  readonly name: string;
  readonly group: string | null;
  readonly concurrency?: number;
  readonly rate?: NonNullable<Limit['rate']>;
}

/** A number that the change leaves out stays as it was. */
export async function setLimit(
  store: StoreGateway,
  registry: Registry,
  target: OperationClass | string,
  change: LimitChange,
): Promise<void> {
  checkKeys('setLimit()', change, ['concurrency', 'rate', 'group']);
  if (Object.hasOwn(change, 'group') && change.group === undefined)
    throw invalid('group', undefined, 'must be a text. Leave it out for all groups.');
  const group = change.group === undefined ? null : checkText('group', change.group);
  const { concurrency, rate } = change;
  const isClearing = concurrency === undefined && rate === undefined;
  if (isClearing && (Object.hasOwn(change, 'concurrency') || Object.hasOwn(change, 'rate')))
    throw invalid('The change', change, 'has only undefined numbers. To clear one, give null.');
  const given = parseNumbers('setLimit()', { concurrency: concurrency ?? undefined, rate: rate ?? undefined });
  // What a removed limit has left behind can still be cleared.
  const isLeftOver =
    isClearing && typeof target === 'string' && !!(await store.entry(OVERRIDE, keyOfLimit({ name: target, group })));
  const name = isLeftOver ? target : nameOfLimit(registry, target, group, given);
  const key = keyOfLimit({ name, group });
  for (;;) {
    const [entry, index] = await Promise.all([
      store.entry<StoredLimitChange>(OVERRIDE, key),
      store.entry<string[]>(INDEX.kind, INDEX.key),
    ]);
    const kept = isClearing ? undefined : entry?.data;
    const data: StoredLimitChange = {
      name,
      group,
      concurrency: concurrency === undefined ? kept?.concurrency : (given.concurrency ?? undefined),
      rate: rate === undefined ? kept?.rate : (given.rate ?? undefined),
    };
    const writes = [
      data.concurrency || data.rate
        ? putEntry({ kind: OVERRIDE, key, at: 0, data }, entry)
        : deleteEntry({ kind: OVERRIDE, key }, entry ?? 'any'),
      setTimer({ kind: WAKE_UP, key: newToken(), at: 0, data: { changed: { name, group } } satisfies WakeUp }, 'any'),
      ...(index?.data.includes(name)
        ? []
        : [putEntry({ ...INDEX, at: 0, data: [...(index?.data ?? []), name] }, index)]),
    ];
    if (await store.commit(writes)) return;
  }
}

export async function storedChange(
  store: StoreGateway,
  name: string,
  group: string | null,
): Promise<StoredLimitChange | undefined> {
  return (await store.entry<StoredLimitChange>(OVERRIDE, keyOfLimit({ name, group })))?.data;
}

export async function* storedChanges(store: StoreGateway): AsyncGenerator<StoredLimitChange, void> {
  for await (const page of store.scan<StoredLimitChange>(OVERRIDE)) for (const { data } of page) yield data;
}

export async function namesWithOverrides(store: StoreGateway): Promise<readonly string[]> {
  return (await store.entry<string[]>(INDEX.kind, INDEX.key))?.data ?? NONE;
}

/** A client knows no limit by name, and takes the name as it is. */
function nameOfLimit(
  registry: Registry,
  target: OperationClass | string,
  group: string | null,
  numbers: Limit,
): string {
  const byName = limitsByName(registry);
  const Class: Definition | undefined = typeof target === 'string' ? registry.find(target) : registry.require(target);
  const named = typeof target === 'string' ? byName.get(target) : undefined;
  if (!named && !Class) {
    if (registry.all.length === 0) return checkName('The name of a limit', target);
    throw new OperantError(
      'NOT_FOUND',
      `No limit or class is named ${show(target)}. The limits are: ${[...byName.keys()].slice(0, 30).join(', ') || 'none'}.`,
    );
  }
  const all = named ? [named] : (Class?.limits ?? []);
  const [limit, another] = all;
  if (!limit || another) {
    const problem =
      all.length === 0
        ? 'has no limit. Give it one, if only { by }'
        : `has several limits. Name one of ${all.map(({ name }) => show(name)).join(', ')}`;
    throw new OperantError('INVALID_ARGUMENT', `${Class?.label} ${problem}.`);
  }
  if (group !== null && !limit.by)
    throw invalid('group', group, `the limit ${show(limit.name)} has no by, and so no groups.`);
  if (limit.order && (numbers.concurrency ?? 1) > 1)
    throw invalid(
      'concurrency',
      numbers.concurrency,
      `the limit ${show(limit.name)} is ordered, and runs one at a time.`,
    );
  return limit.name;
}

/** Gives the same limits with the numbers that hold now. `overridden` is what `namesWithOverrides` gave. */
export function withCurrentNumbers<Own extends LimitIdentity>(
  store: StoreGateway,
  registry: Registry,
  overridden: readonly string[],
  identity: Own,
): Eventual<Own> {
  const { name, group } = identity;
  const ofClass = numbersOfClass(registry, identity);
  if (!overridden.includes(name)) return { ...identity, limit: ofClass };
  const read = (own: string | null): Promise<Entry<StoredLimitChange> | undefined> =>
    store.entry(OVERRIDE, keyOfLimit({ name, group: own }));
  return Promise.all([read(group), read(null)]).then(([ofGroup, ofAll]) => {
    const { concurrency, rate } = { ...ofClass, ...ofAll?.data, ...ofGroup?.data };
    return { ...identity, limit: { concurrency, rate } };
  });
}
