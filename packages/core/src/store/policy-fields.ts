/** A policy as three fields of a body: its queue, its class, and its other options. Each is followed by a tab. */

import type { Policy } from '../model/policy.ts';
import { decodePolicy, encodePolicy, internPolicy } from '../model/policy.ts';
import type { Fields } from './fields.ts';

const POLICIES_CACHED = 2000;
const texts = new WeakMap<Policy, string>();
const policies = new Map<string, Policy>();

export function policyFields(policy: Policy): string {
  let text = texts.get(policy);
  if (text === undefined) {
    const { queue: _, name: __, ...options } = JSON.parse(encodePolicy(policy));
    text = [policy.queue, policy.name, JSON.stringify(options), ''].join('\t');
    texts.set(policy, text);
  }
  return text;
}

/** Consecutive rows mostly have the same policy, and comparing a text costs less than hashing it. */
let last: { readonly text: string; readonly policy: Policy } | undefined;

export function readPolicy(body: Fields): Policy {
  if (last && body.skipIfNext(last.text)) return last.policy;
  const [queue, name, options] = [body.text(), body.text(), body.text()];
  // Joining makes a fresh text. A slice would keep a whole reply in memory.
  const text = [queue, name, options, ''].join('\t');
  let policy = policies.get(text);
  if (!policy) {
    if (policies.size === POLICIES_CACHED) policies.clear();
    policy = internPolicy(decodePolicy(JSON.stringify({ name, queue, ...JSON.parse(options) })));
    policies.set(text, policy);
  }
  last = { text, policy };
  return policy;
}
