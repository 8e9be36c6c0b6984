import { setTimeout as sleep } from 'node:timers/promises';
import { Operation, operation } from 'operant';
import { FLOW_CONTROLLED } from './flow-control.ts';
import { note } from './log.ts';
import { Flow, FlowPart } from './workflows.ts';

/** One in a hundred throws on its first attempt, and one postpones. */
export function needsTwoRuns(n: number): boolean {
  return n % 50 === 7;
}

const FEATURES = ['key', 'dependency', 'limit', 'steps', 'window'] as const;

/** A quarter of the operations use one of the features. Some of each need two runs. */
export function featureOf(n: number): (typeof FEATURES)[number] | undefined {
  return FEATURES[n % 19];
}

export const TENANT_CONCURRENCY = 2;
export const tenantOf = (n: number): number => n % 23;

@operation({ name: 'chaos', tries: 2, backoff: '50ms' })
export class Work extends Operation<number> {
  queue(): void {
    note('hook', this.payload, this.attempt);
  }

  async run(): Promise<void> {
    const n = this.payload;
    note('start', n, this.attempt);
    if (featureOf(n) === 'steps') {
      await this.step('first', () => note('step', n, this.attempt));
      note('stepped', n, this.attempt);
    }
    await sleep(n % 997 === 0 ? 400 : n % 8);
    if (this.attempt === 1 && needsTwoRuns(n)) {
      if (n % 100 === 7) throw new Error('the first attempt fails');
      this.postpone({ for: '50ms' });
    }
    note('end', n, this.attempt);
  }
}

@operation({
  name: 'chaos.limited',
  tries: 2,
  backoff: '50ms',
  limit: { by: tenantOf, concurrency: TENANT_CONCURRENCY },
})
export class LimitedWork extends Work {}

@operation({ name: 'chaos.tick' })
export class Tick extends Operation {
  run(): void {}
}

export const operations = [Work, LimitedWork, Tick, Flow, FlowPart, ...FLOW_CONTROLLED];
