import { defined } from '../base/errors.ts';
import type { Policy } from './policy.ts';

/** The wait after the nth failure. `chance` is from 0 to 1, and takes off up to a quarter. */
export function backoffAfter({ backoff }: Pick<Policy, 'backoff'>, failures: number, chance: number): number {
  if (typeof backoff === 'number') return backoff;
  if (!('initial' in backoff)) return defined(backoff[Math.min(failures, backoff.length) - 1]);
  const wait = backoff.initial === 0 ? 0 : Math.min(backoff.initial * backoff.factor ** (failures - 1), backoff.max);
  return Math.round(wait * (1 - chance / 4));
}
