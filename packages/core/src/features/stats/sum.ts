import type { Tally } from './entries.ts';
import { Sketch } from './sketch.ts';

/** A tally that is being added to. */
export class Sum {
  finished = 0;
  failed = 0;
  errors = 0;
  readonly run = new Sketch();
  readonly wait = new Sketch();

  static of(tallies: readonly Tally[], withTimes = true): Sum {
    const sum = new Sum();
    for (const [, , , finished, failed, errors, run, wait] of tallies) {
      sum.finished += finished;
      sum.failed += failed;
      sum.errors += errors;
      if (!withTimes) continue;
      sum.run.merge(run);
      sum.wait.merge(wait);
    }
    return sum;
  }

  toTally(at: number, queue: string, name: string): Tally {
    return [at, queue, name, this.finished, this.failed, this.errors, `${this.run}`, `${this.wait}`];
  }
}
