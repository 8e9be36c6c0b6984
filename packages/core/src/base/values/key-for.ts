import { createHash } from 'node:crypto';

/** Keys up to this length are stored as they are, for people who look into the store. */
const READABLE = 160;

/** An entry's key for texts of any length and with any characters. */
export function keyFor(...texts: readonly (string | null)[]): string {
  const key = JSON.stringify(texts);
  return key.length <= READABLE ? key : createHash('sha256').update(key).digest('base64url');
}
