import { checkInteger, invalid } from '@operant/core';
import type { IfVolatile } from '@operant/redis';

export function maxPendingOf({
  queues = {},
}: {
  queues?: Record<string, { maxPending?: number }>;
}): Map<string, number> {
  const limited = Object.entries(queues).filter(([, settings]) => settings?.maxPending !== undefined);
  return new Map(
    limited.map(([queue, { maxPending }]) => [queue, checkInteger(`maxPending of ${queue}`, maxPending, 0, Infinity)]),
  );
}

export function checkNamespace(namespace: unknown): string {
  if (typeof namespace === 'string' && /^[\w.:/@-]{1,100}$/.test(namespace.trim())) return namespace.trim();
  throw invalid('namespace', namespace, 'must be 1 to 100 letters, digits and _ . : / @ -');
}

export function isProduction(): boolean {
  return process.env.NODE_ENV?.trim().toLowerCase() === 'production';
}

/** Set by the `operant` command while it does one brief thing, which is no start of the app. That app may come from the other build. */
export const IS_BRIEF: unique symbol = Symbol.for('operant.is-brief');

export function ifVolatileOf({ acceptDataLoss = false }: { acceptDataLoss?: boolean }): IfVolatile {
  if (typeof acceptDataLoss !== 'boolean') throw invalid('acceptDataLoss', acceptDataLoss, 'must be true or false.');
  if (acceptDataLoss) return 'accept';
  if (isProduction()) return 'refuse';
  return IS_BRIEF in globalThis ? 'accept' : 'warn';
}
