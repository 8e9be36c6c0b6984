import { createHash } from 'node:crypto';
import { postgresCounting, sqliteCounting } from './counting.ts';

/** The names and types that a migration needs from its database. */
export interface Naming {
  /** A table in this namespace. */
  table(name: string): string;
  index(name: string): string;
  /** A text type that sorts by bytes, whatever the database's locale. */
  readonly key: string;
  readonly dialect: 'postgres' | 'sqlite';
}

/** Migration n takes a store from format n to n + 1. Once released, a migration never changes. */
export const MIGRATIONS: readonly ((naming: Naming) => string)[] = [
  ({ table, index, key, dialect }) => `
    CREATE TABLE ${table('operations')} (
      id ${key} NOT NULL PRIMARY KEY,
      token text NOT NULL,
      name text NOT NULL,
      queue text NOT NULL,
      priority integer NOT NULL,
      state text NOT NULL,
      attempts integer NOT NULL,
      failures integer NOT NULL,
      crashes integer NOT NULL,
      created_at bigint NOT NULL,
      should_run_at bigint NOT NULL,
      queued_at bigint,
      started_at bigint,
      finished_at bigint,
      listed_at bigint NOT NULL,
      position ${key} NOT NULL,
      lane ${key},
      rank ${key},
      job text,
      lease text,
      reason text,
      policy text NOT NULL,
      tags text,
      errors text,
      logs text,
      trace text,
      ties text,
      turn text,
      progress text,
      result text,
      payload text NOT NULL
    );
    CREATE INDEX ${index('listed')} ON ${table('operations')} (lane, listed_at, position) WHERE lane IS NOT NULL;
    CREATE INDEX ${index('in_line')} ON ${table('operations')} (rank) WHERE rank IS NOT NULL;
    CREATE TABLE ${table('entries')} (
      kind ${key} NOT NULL,
      key ${key} NOT NULL,
      token text NOT NULL,
      at bigint NOT NULL,
      data text NOT NULL,
      PRIMARY KEY (kind, key)
    );
    CREATE INDEX ${index('ordered')} ON ${table('entries')} (kind, at, key);
    CREATE TABLE ${table('tallies')} (state text NOT NULL, queue text NOT NULL, name text NOT NULL, count bigint NOT NULL);
    CREATE TABLE ${table('flows')} (period bigint NOT NULL, queue text NOT NULL, stored bigint NOT NULL, ended bigint NOT NULL);
    ${dialect === 'sqlite' ? sqliteCounting(table) : postgresCounting(table)}
    CREATE TABLE ${table('format')} (version integer NOT NULL);
    INSERT INTO ${table('format')} VALUES (0);
  `,
];

/** The SQL that brings a store of this format up to date. */
export function upgradeFrom(format: number, naming: Naming): string {
  const steps = MIGRATIONS.slice(format).map((migration) => migration(naming));
  return `${steps.join('')} UPDATE ${naming.table('format')} SET version = ${MIGRATIONS.length};`;
}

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
