import { checkInteger, invalid } from '@operant/core';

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
