import { createHash } from 'node:crypto';
import { isPlainObject } from '../../../base/values/codec.ts';
import type { Draft } from '../../../model/transitions.ts';

const DIGEST_LENGTH = 16;

/** Stands for the payloads of a call's children. The order of an object's keys is no part of a payload. */
export function digestOf(drafts: readonly Draft[]): string {
  const hash = createHash('sha256');
  for (const { payload } of drafts) hash.update(`${/^[{[]/.test(payload) ? withSortedKeys(payload) : payload}\n`);
  return hash.digest('base64url').slice(0, DIGEST_LENGTH);
}

function withSortedKeys(json: string): string {
  const sort = (_key: string, value: unknown): unknown =>
    isPlainObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return json.includes(',') ? JSON.stringify(JSON.parse(json), sort) : json;
}
