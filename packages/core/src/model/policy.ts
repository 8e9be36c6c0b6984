import { DAY, HOUR, SECOND } from '../base/time/duration.ts';
import { cacheByText } from '../base/values/cache-by-text.ts';

export interface ExponentialBackoff {
  readonly initial: number;
  readonly factor: number;
  readonly max: number;
}

/** `from` and `to` are minutes after midnight, and the days count from Sunday as 0. */
export interface Window {
  readonly from: number;
  readonly to: number;
  readonly days: readonly number[];
  readonly timezone: string;
}

export interface Limit {
  readonly concurrency: number | null;
  readonly rate: { readonly max: number; readonly per: number } | null;
}

export const NO_NUMBERS: Limit = { concurrency: null, rate: null };

export interface NamedLimit extends Limit {
  readonly name: string;
}

export interface GroupLimit extends Limit {
  /** Default: the name of the class. */
  readonly name?: string;
  /** Set for strict order. It says what the group does after a final failure. */
  readonly order?: 'go on' | 'block';
}

export interface BatchRule {
  /** Set if the class sorts its items into groups. */
  readonly isGrouped?: true;
  readonly size: number;
  readonly wait: number;
}

export const END_STATES = ['finished', 'canceled', 'failed'] as const;

export type EndState = (typeof END_STATES)[number];

/**
 * The options of a class and a call, settled when the operation is scheduled and stored with it.
 * Whoever recovers or prunes an operation then needs no knowledge of its class.
 */
export interface Policy {
  readonly name: string;
  readonly queue: string;
  readonly priority: number;
  readonly tries: number;
  /** A list has the wait after each failure, and its last repeats. */
  readonly backoff: number | readonly number[] | ExponentialBackoff;
  /** Null for none. */
  readonly timeout: number | null;
  readonly onInterrupt: 'retry' | 'fail';
  /** Holds only what the class sets. Null is for ever. */
  readonly keep: Readonly<Partial<Record<EndState, number | null>>>;
  /** The version of the payload. */
  readonly version: number;
  readonly window: Window | null;
  /** The limit of the group in whose lane it waits. It has no numbers where all its limits are in `shared`. */
  readonly limit: GroupLimit | null;
  /** Further limits, which operations from other lanes count against too. */
  readonly shared?: readonly NamedLimit[];
  readonly batch?: BatchRule;
  /** Set if its class had an `onFailure` in the process that scheduled it. */
  readonly hasOnFailure?: true;
  /** The format that it was stored in. The operations of formats 1 and 2 have none. */
  readonly format?: 3;
}

export const DEFAULT_BACKOFF: ExponentialBackoff = { initial: SECOND, factor: 3, max: HOUR };

/** A stored policy omits what equals these, so they are part of the stored format and never change. */
const OMITTED: Policy = {
  name: '',
  queue: 'default',
  priority: 0,
  tries: 3,
  backoff: DEFAULT_BACKOFF,
  timeout: HOUR,
  onInterrupt: 'retry',
  keep: {},
  version: 1,
  window: null,
  limit: null,
};

/** With the default backoff, ten tries outlast an outage of about two hours. */
export const DEFAULT_POLICY: Policy = { ...OMITTED, tries: 10, format: 3 };

export const DEFAULT_KEEP: Record<EndState, number | null> = { finished: 7 * DAY, canceled: 7 * DAY, failed: null };

const texts = new WeakMap<Policy, string>();

export function encodePolicy(policy: Policy): string {
  let text = texts.get(policy);
  if (text === undefined) {
    const own = Object.entries(policy).filter(([key, value]) => value !== OMITTED[key as keyof Policy]);
    text = JSON.stringify(Object.fromEntries(own));
    texts.set(policy, text);
  }
  return text;
}

export const decodePolicy: (text: string) => Policy = cacheByText((text) => ({
  ...OMITTED,
  ...(JSON.parse(text) as Partial<Policy>),
}));

/** The one object for all policies that are alike. Stores and the packing of jobs compare policies by identity. */
export function internPolicy(policy: Policy): Policy {
  return decodePolicy(encodePolicy(policy));
}
