import { expect, it } from 'vitest';
import { describePostgres, parsePostgresUrl } from './address.ts';

it.each([
  ['postgres://me:secret@db.example:6432/app', 'db.example:6432/app'],
  ['postgres://me:secret@/app?host=/run/postgresql', '/run/postgresql:5432/app'],
  ['postgres://me:secret@%2Frun%2Fpostgresql/app', '/run/postgresql:5432/app'],
  ['postgres:///app?port=5433', 'localhost:5433/app'],
])('%s reaches pg unchanged, and is described with no password', (address, description) => {
  expect(parsePostgresUrl(address).href).toBe(address);
  expect(describePostgres(address)).toBe(`PostgreSQL at ${description}`);
});
