import { createHash } from 'node:crypto';

/** A namespace as a plain identifier: the PostgreSQL schema, or the prefix of the SQLite tables. */
export function identifierOf(namespace: string): string {
  if (namespace === 'default') return 'operant';
  if (/^[a-z0-9_]{1,40}$/.test(namespace)) return `operant_${namespace}`;
  const readable = namespace
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '_')
    .slice(0, 30);
  return `operant_${readable}_${createHash('sha256').update(namespace).digest('hex').slice(0, 12)}`;
}
