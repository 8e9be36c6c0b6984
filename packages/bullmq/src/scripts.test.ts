import { readFileSync } from 'node:fs';
import { QueueKeys } from 'bullmq';
import { expect, it } from 'vitest';

// `scripts.ts` and `markers.ts` use BullMQ's keys by name. The transport's contract tests show that they mean what it takes them to.

it.each(['active', 'wait', 'paused', 'prioritized', 'delayed', 'marker'])('BullMQ keeps the key %s', (name) => {
  expect(new QueueKeys('prefix').getKeys('queue')[name]).toBe(`prefix:queue:${name}`);
});

it('users get exactly the version of BullMQ that is tested', () => {
  const read = (path) => JSON.parse(readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8'));
  expect(read('package.json').dependencies.bullmq).toBe(read('node_modules/bullmq/package.json').version);
});
