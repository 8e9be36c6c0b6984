import { expect, inject, it, onTestFinished } from 'vitest';
import { cancel } from '../../packages/core/src/model/end.ts';
import { DEFAULT_POLICY } from '../../packages/core/src/model/policy.ts';
import { create } from '../../packages/core/src/model/transitions.ts';
import { insertRow } from '../../packages/core/src/ports/writes.ts';
import { openRedisStore } from '../../packages/redis/src/index.ts';
import { freshNamespace } from '../support/backends.ts';

it('on Redis, keeps at most the newest of those that have the default retention', async () => {
  const address = { port: Number(new URL(inject('redis')).port), host: '127.0.0.1' };
  const store = await openRedisStore({ address, namespace: freshNamespace(), mostKept: 3 });
  onTestFinished(() => store.close());
  const now = await store.now();
  const ended = (age, keep = {}) =>
    cancel(
      create(
        { policy: { ...DEFAULT_POLICY, name: 'a', keep }, payload: '', tags: [], features: null, when: { at: 0 } },
        0,
      ),
      now - age,
    );
  const rows = [ended(50), ended(40), ended(30), ended(20), ended(10), ended(60, { canceled: 1e9 })];
  await store.commit([rows.map(insertRow)]);
  expect(await store.expired(10)).toEqual(rows.slice(0, 2));
});
