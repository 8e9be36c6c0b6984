import { expect, it } from 'vitest';
import { loggable } from './loggable.ts';
import { MASK, maskUrls } from './secrets.ts';

it.each([
  [{ githubToken: 'SEK', STRIPE_SECRET_KEY: 'SEK', pwd: 'SEK', credentials: { id: 'SEK' } }],
  [{ link: new URL('https://u:SEK@host/?token=SEK') }],
  [{ seen: new Set(['https://host/?jwt=SEK']) }],
  [{ remote: 'https://SEK@git.example/r.git' }],
  [{ line: 'GET /v1/x?page=2&access_token=SEK failed' }],
  [{ headers: [['Authorization', 'SEK']] }],
])('masks the credentials in %o', (fields) => {
  expect(JSON.stringify(loggable(fields))).not.toContain('SEK');
});

it.each([
  [{ tokens: 7, nextPageToken: 'abc', idempotencyKey: 'k', sessionId: 's' }],
  [{ hasPassword: true, password: null, missing: ['password', 'email'] }],
  [{ link: 'https://host:8080?email=ada@example.com' }],
  [{ note: 'Unexpected token: }. What now?', at: 'file:///app/secret=1/a.js' }],
])('leaves %o as it is', (fields) => {
  expect(loggable(fields)).toEqual(fields);
});

it('keeps the punctuation after a URL', () => {
  expect(maskUrls('Failed (https://host/?token=SEK), again.')).toBe(`Failed (https://host/?token=${MASK}), again.`);
});
