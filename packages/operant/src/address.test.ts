import { expect, it } from 'vitest';
import { parseAddress } from './address.ts';

it.each([
  [' "REDIS://cache:6379" ', 'redis'],
  ['postgresql://me@db/app', 'postgres'],
  ['SQLite:jobs.db\r\n', 'sqlite'],
  ['  ', undefined],
])('%j is an address of the kind %s', (text, kind) => {
  expect(parseAddress('store', text)?.kind).toBe(kind);
});

it.each([
  ['mysql://me:secret@db', 'must begin with'],
  ['redis://me:se#cret@cache', 'percent-encode'],
  ['sqlite::memory:', 'would lose all work'],
])('%j is refused with the cause, and is not repeated', (text, cause) => {
  expect(() => parseAddress('store', text)).toThrow(cause);
  expect(() => parseAddress('store', text)).not.toThrow('cret');
});
