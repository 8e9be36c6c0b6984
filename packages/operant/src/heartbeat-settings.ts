import type { Settings } from '@operant/core';
import type { Address } from './address.ts';
import { withoutFunctions } from './without-functions.ts';

export interface ThreadData {
  readonly address: Address;
  readonly namespace: string;
}

/** What the heartbeat thread is started with. The build puts its script beside this module. */
export function threadOf(address: Address, namespace: string): Settings['thread'] {
  return { script: () => new URL('./heartbeat.js', import.meta.url), data: withoutFunctions({ address, namespace }) };
}
