/** A policy as three fields of a body: its queue, its class, and its other options. Each is followed by a tab. */

import { cacheByText } from '../base/values/cache-by-text.ts';
import type { Policy } from '../model/policy.ts';
import { decodePolicy, encodePolicy, internPolicy } from '../model/policy.ts';
import type { Fields } from './fields.ts';

const texts = new WeakMap<Policy, string>();

export function policyFields(policy: Policy): string {
  let text = texts.get(policy);
  if (text === undefined) {
    const { queue: _, name: __, ...options } = JSON.parse(encodePolicy(policy));
    text = [policy.queue, policy.name, JSON.stringify(options), ''].join('\t');
    texts.set(policy, text);
  }
  return text;
}

const policyIn: (fields: string) => Policy = cacheByText((fields) => {
  const [queue, name, options = ''] = fields.split('\t');
  return internPolicy(decodePolicy(JSON.stringify({ name, queue, ...JSON.parse(options) })));
});

/** Consecutive rows mostly have the same policy, and comparing a text costs less than hashing it. */
let last: { readonly text: string; readonly policy: Policy } | undefined;

export function readPolicy(body: Fields): Policy {
  if (last && body.skipIfNext(last.text)) return last.policy;
  // Joining makes a fresh text. A slice would keep a whole reply in memory.
  const text = [body.text(), body.text(), body.text(), ''].join('\t');
  last = { text, policy: policyIn(text) };
  return last.policy;
}
