import { chunk } from 'es-toolkit';
import { clearTimeout, setTimeout } from '../../base/async/node-timers.ts';
import { within } from '../../base/async/waiting.ts';
import { defined } from '../../base/errors.ts';
import { SECOND } from '../../base/time/duration.ts';
import type { Ending } from '../../model/endings.ts';
import { newToken } from '../../model/ids.ts';
import type { Policy } from '../../model/policy.ts';
import { dueSince, type Row } from '../../model/row.ts';
import type { EntryWrite } from '../../ports/store.ts';
import { setTimer } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';
import { FINEST, keyOfTally, REPORT, startOfPeriod } from './entries.ts';
import { Sum } from './sum.ts';

const REPORT_MS = 2 * SECOND;
const TALLIES_IN_A_REPORT = 50;
/** The reports of all processes fall due together, this often, so that one write of a tally takes in many. */
const FOLD_MS = 10 * SECOND;
const LAST_REPORT_MS = 400;

interface OpenTally {
  readonly at: number;
  readonly policy: Policy;
  readonly sum: Sum;
}

/** Adds up what this process sees, and reports it to the store. */
export class Recorder {
  readonly #open = new Map<string, OpenTally>();
  /** Operations mostly come in runs of one class, and then need no lookup. */
  #latest: OpenTally | undefined;
  /** A report keeps its key, so sending it twice counts it once. Once it may have been folded that no longer holds, and it is dropped. */
  readonly #unsent = new Set<EntryWrite>();
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(private readonly context: FeatureContext) {
    context.events.onAnyRow((row, event) => {
      if (event === 'finished' || event === 'failed') this.#sumFor(row.policy, defined(row.finishedAt))[event]++;
    });
  }

  /** The attempts of a cleanup do not call `run()` for its own sake, and are left out. */
  addAttempt(claimed: Row, { kind }: Ending, runMs: number): void {
    if (kind === 'unstarted' || claimed.features?.cleanup) return;
    const startedAt = defined(claimed.startedAt);
    const sum = this.#sumFor(claimed.policy, startedAt + runMs);
    if (kind === 'threw' || kind === 'failed') sum.errors++;
    sum.run.add(runMs);
    sum.wait.add(startedAt - dueSince(claimed));
  }

  /** Never rejects. What the store does not take now is sent again later, and the loops that do the work report the outage. */
  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#open.size + this.#unsent.size === 0) return;
    try {
      const store = await this.context.connections.store();
      const at = startOfPeriod(store.clock.now() + FOLD_MS * 1.5, FOLD_MS);
      for (const write of this.#unsent)
        if (defined(write.after).at < store.clock.now() + SECOND) this.#unsent.delete(write);
      const tallies = [...this.#open.values()].map(({ at, policy, sum }) => sum.toTally(at, policy.queue, policy.name));
      this.#open.clear();
      this.#latest = undefined;
      for (const data of chunk(tallies, TALLIES_IN_A_REPORT))
        this.#unsent.add(setTimer({ kind: REPORT, key: newToken(), at, data }, 'any'));
      await Promise.all([...this.#unsent].map((write) => store.commit([write]).then(() => this.#unsent.delete(write))));
    } catch {
      this.#flushSoon();
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await within(LAST_REPORT_MS, this.flush());
  }

  #sumFor(policy: Policy, time: number): Sum {
    const at = startOfPeriod(time, FINEST.step);
    if (this.#latest?.policy === policy && this.#latest.at === at) return this.#latest.sum;
    const key = keyOfTally(at, policy.queue, policy.name);
    const open = this.#open.get(key) ?? { at, policy, sum: new Sum() };
    this.#open.set(key, open);
    this.#latest = open;
    this.#flushSoon();
    return open.sum;
  }

  #flushSoon(): void {
    if (!this.#isClosed && !this.context.isTestKit) this.#timer ??= setTimeout(() => this.flush(), REPORT_MS).unref();
  }
}
