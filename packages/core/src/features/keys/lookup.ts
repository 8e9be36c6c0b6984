import { checkKeys, checkText } from '../../base/input/checks.ts';
import { isPlainObject } from '../../base/values/codec.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { Row } from '../../model/row.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import type { FeatureContext } from '../feature.ts';
import { readKey } from './holders.ts';
import type { Key } from './options.ts';

export interface ByKey {
  key: Key;
}

/** Tells the arguments `(Class, { key })` from `(id, …)`. */
export function isByKey(target: OperationClass | string, second: unknown): second is ByKey {
  return typeof target === 'function' || isPlainObject(second);
}

/** The operations that took a key last, oldest first. */
export async function rowsByKey(
  { connections, registry }: Pick<FeatureContext, 'connections' | 'registry'>,
  Class: OperationClass | string,
  by: ByKey,
  access?: StoreAccess,
): Promise<Row[]> {
  checkKeys('A lookup by class', by, ['key']);
  const [names, key] = [await registry.namesOf(Class), checkText('key', by.key)];
  return (await readKey(access ?? (await connections.store()), names, key)).rows;
}
