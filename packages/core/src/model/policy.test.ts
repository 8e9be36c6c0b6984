import { expect, it } from 'vitest';
import { DEFAULT_POLICY, decodePolicy, encodePolicy } from './policy.ts';

it('stores a policy whole', () => {
  const policy = { ...DEFAULT_POLICY, timeout: null, keep: { failed: 0, finished: null }, priority: -5 };
  expect(decodePolicy(encodePolicy(policy))).toEqual(policy);
});
