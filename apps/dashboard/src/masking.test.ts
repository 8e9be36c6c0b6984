import { expect, it } from 'vitest';
import { showMasked } from './masking.ts';

it.each([
  [{ user: 'shown', login: { Password: 'hidden' } }],
  [
    new Map([
      ['apiKey', 'hidden'],
      ['user', 'shown'],
    ]),
  ],
  [['--token', 'hidden', 'shown']],
  [new URL('https://shown:hidden@example.com')],
  ['user=shown&secret=hidden'],
])('hides the secret in %o, and shows the rest', (value) => {
  expect(showMasked(value)).toContain('shown');
  expect(showMasked(value)).not.toContain('hidden');
});
