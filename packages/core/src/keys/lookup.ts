import { definitionOf } from '../definition/decorator.ts';
import type { OperationClass } from '../definition/operation.ts';
import { checkKeys, checkName, checkText } from '../input/checks.ts';
import type { Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import { isPlainObject } from '../values/codec.ts';
import { readKey } from './holders.ts';
import type { Key } from './options.ts';

export interface ByKey {
  key: Key;
}

/** Tells `(Class, { key })` from `(id, …)`. */
export function isByKey(target: OperationClass | string, second: unknown): second is ByKey {
  return typeof target === 'function' || isPlainObject(second);
}

/** A name need not be that of a class that is known here: what is stored can outlive its class. */
export async function namesOf({ registry }: Runtime, Class: OperationClass | string): Promise<readonly string[]> {
  if (typeof Class !== 'string') return definitionOf(Class).names;
  return (await registry.discover()).find(Class)?.names ?? [checkName('name', Class)];
}

export async function rowsByKey(runtime: Runtime, Class: OperationClass | string, by: ByKey): Promise<Row[]> {
  checkKeys('A lookup by class', by, ['key']);
  const [names, key] = [await namesOf(runtime, Class), checkText('key', by.key)];
  return (await readKey(await runtime.client(), names, key)).rows;
}
