import { expect, it } from 'vitest';
import { SHELL_PAYLOAD } from './payload.ts';

it.each([
  [{ command: 'ls -l', cwd: '/' }, undefined],
  [{ command: ['echo', ''] }, undefined],
  [{ command: ' ' }, ['command']],
  [{ command: [] }, ['command']],
  [{ command: ['echo', 'a\0b'] }, ['command']],
  [{ command: 'ls', cwd: 1, comment: {} }, ['cwd', 'comment']],
  [undefined, ['command']],
])('the payload %j has issues with %j', (payload, fields) => {
  expect(SHELL_PAYLOAD['~standard'].validate(payload).issues?.map(({ path }) => path[0])).toEqual(fields);
});
