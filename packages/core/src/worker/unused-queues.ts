import type { ExecutionContext } from '../execution/context.ts';

/** A worker for a misspelt queue would wait for ever in silence. */
export function warnOfUnusedQueues(
  { registry, logger }: ExecutionContext,
  wanted: readonly string[],
  stored: ReadonlyMap<string, unknown>,
): void {
  for (const queue of wanted) {
    if (stored.has(queue) || registry.all.some(({ policy }) => policy.queue === queue)) continue;
    logger.warn({ queue }, `No class uses the queue ${queue}, and nothing has been sent to it yet. Is it spelt right?`);
  }
}
