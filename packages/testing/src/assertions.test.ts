import { expect, it } from 'vitest';
import { assertAmong } from './assertions.ts';

const PENDING = [
  { name: 'mail', key: '7', payload: { to: 'a', lang: 'en' }, shouldRunAt: new Date(0) },
  { name: 'mail', key: null, payload: { to: 'b' }, shouldRunAt: new Date(3_600_000) },
];

it.each([
  [{}, [0, 1]],
  [{ payload: { to: 'a' } }, [0]],
  [{ key: 7 }, [0]],
  [{ at: '1h' }, [1]],
  [{ at: '2h', count: 0 }, []],
])('the expectation %j matches the records %j', (expected, indexes) => {
  expect(assertAmong(PENDING, 'mail', expected, 0)).toEqual(indexes.map((index) => PENDING[index]));
});

it('shows what is scheduled instead', () => {
  expect(() => assertAmong(PENDING, 'mail', { count: 1 }, 0)).toThrow("mail { to: 'b' } due in 1h");
});
