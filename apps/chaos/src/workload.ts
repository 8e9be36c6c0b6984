import { openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Operation, operation } from 'operant';

export type EventKind = 'hook' | 'start' | 'end';

let log: number | undefined;

/** One synchronous write for each event, so that a SIGKILL loses none. The monotonic clock is the machine's. */
function note(kind: EventKind, n: number, attempt: number): void {
  log ??= openSync(join(process.env.CHAOS_LOGS as string, `${process.pid}.log`), 'a');
  writeSync(log, `${kind} ${n} ${attempt} ${process.hrtime.bigint() / 1000n} ${Date.now()}\n`);
}

/** One in a hundred throws on its first attempt, and one postpones. */
export function needsTwoRuns(n: number): boolean {
  return n % 50 === 7;
}

@operation({ name: 'chaos', tries: 2, backoff: '50ms' })
export class Work extends Operation<number> {
  queue(): void {
    note('hook', this.payload, this.attempt);
  }

  async run(): Promise<void> {
    const n = this.payload;
    note('start', n, this.attempt);
    await sleep(n % 997 === 0 ? 400 : n % 8);
    if (this.attempt === 1 && needsTwoRuns(n)) {
      if (n % 100 === 7) throw new Error('the first attempt fails');
      this.postpone({ for: '50ms' });
    }
    note('end', n, this.attempt);
  }
}
