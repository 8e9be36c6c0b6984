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
  [
    [
      { name: 'password', value: 'hidden' },
      { name: 'user', value: 'shown' },
    ],
  ],
  [{ tokenCount: 'shown', token_type: 'shown', accessToken: 'hidden', tokens: ['hidden'] }],
  ['shown, with token: hidden'],
  ['shown, Authorization: JWT hidden'],
  ['shown, tokenCount="password=a hidden"'],
  [{ tokenizerApiKey: 'hidden', passwordUsed: 'hidden', tokensUsed: 'shown' }],
  ['tokenCount=shown&tokenType=password=hidden'],
])('hides the secret in %o, and shows the rest', (value) => {
  expect(showMasked(value)).toContain('shown');
  expect(showMasked(value)).not.toContain('hidden');
});

it.each(['Invalid token: expired', 'Unexpected token: }', 'maxTokens=100', { maxTokens: 100, passwordChangedAt: 5 }])(
  'leaves %o, which only speaks of a secret',
  (value) => expect(showMasked(value)).not.toContain('•'),
);
