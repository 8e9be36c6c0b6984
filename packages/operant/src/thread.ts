import type { Settings } from '@operant/core';
import type { Address } from './address.ts';

export interface ThreadData {
  readonly address: Address;
  readonly namespace: string;
}

/** What the heartbeat thread is started with. The build puts its script beside this module. */
export function threadOf(address: Address, namespace: string): Settings['thread'] {
  return { script: () => new URL('./heartbeat.js', import.meta.url), data: withoutFunctions({ address, namespace }) };
}

/** Functions among ioredis's options cannot cross to a thread. It does with the defaults for those. */
function withoutFunctions(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutFunctions);
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value;
  const kept = Object.entries(value).filter(([, member]) => typeof member !== 'function');
  return Object.fromEntries(kept.map(([key, member]) => [key, withoutFunctions(member)]));
}
