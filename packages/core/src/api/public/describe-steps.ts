import type { Step } from '../../features/steps/index.ts';
import type { Client } from './client.ts';

/** As many results of the largest size as fill the budget of a read. */
const AT_ONCE = 8;

/** Gives what `describe` makes of each step from `offset` on. Their results may be too large to hold together. */
export async function describeSteps<T>(
  client: Client,
  id: string,
  offset: number,
  describe: (step: Step) => T,
): Promise<T[]> {
  const described: T[] = [];
  for (;;) {
    const steps = await client.steps(id, { offset: offset + described.length, limit: AT_ONCE });
    described.push(...steps.map(describe));
    if (steps.length < AT_ONCE) return described;
  }
}
