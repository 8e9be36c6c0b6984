import type { Definition } from '../definition/definition.ts';
import { OperantError } from '../errors.ts';
import type { Injector } from '../injection/injector.ts';
import { injectorOf } from '../injection/injector.ts';
import { sightings, watchForBlocker } from '../leases/blocker.ts';
import { Lease, type Presence } from '../leases/lease.ts';
import { LEASES_OF_DOUBT, SHORTEST_BLOCK_MS } from '../leases/stand-in.ts';
import { Watchdog } from '../leases/watchdog.ts';
import { limiterOf } from '../limits/limiter.ts';
import { Outage } from '../outage.ts';
import type { Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import { timeoutEnding, timeoutError } from '../state/timeout.ts';
import type { Ending } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Persistence } from '../store/persistence.ts';
import { Loop } from '../time/loop.ts';
import { clearInterval, performance, setInterval } from '../time/timers.ts';
import { Pending, sharedStopper, within } from '../time/waiting.ts';
import { reconcile } from './reconcile.ts';
import { Roster } from './roster.ts';
import { type Claimant, Run } from './run.ts';

export const DEFAULT_GRACE = 25_000;
/** One timer looks over all runs, so that a run costs no timer of its own. */
export const TICK_MS = 20;
/** Also how soon a cancel from another process reaches `this.signal`. */
const RECONCILE_MS = 250;
/** Runs this brief are over before a cancel could reach them, so with only such the claims are compared less often. */
const BRIEF_MS = 50;
const RECONCILE_BRIEF_MS = 2000;
/** After the grace, how long a shutdown may spend on telling the store. */
const FAREWELL_MS = 700;

/** Runs operations under one lease: for a worker, or for `dispatchNow`. */
export class Runner implements Claimant {
  readonly runs = new Roster<Run>();
  readonly persistence: Persistence;
  /** What a shutdown waits for. */
  readonly work = new Pending();
  /** Called on each tick while there are runs. */
  onTick: ((now: number) => void) | undefined;
  readonly #giveUp = sharedStopper();
  readonly #watchdog: Watchdog;
  readonly #reconciler: Loop;
  #ticker: NodeJS.Timeout | undefined;
  #tickedAt = 0;
  #interrupting = false;
  readonly #stopWatching = watchForBlocker(this.runs);

  private constructor(
    readonly runtime: Runtime,
    readonly client: StoreClient,
    readonly injector: Injector,
    readonly lease: Lease,
  ) {
    this.#watchdog = new Watchdog(runtime, lease);
    this.persistence = { signal: this.#giveUp.signal, outage: new Outage('record work', runtime.logger) };
    let reconciledAt = performance.now();
    const pass = async (): Promise<number> => {
      const now = performance.now();
      const hasLongRun = this.runs.all.some((run) => run.phase === 'running' && now - run.beganAt > BRIEF_MS);
      if (
        hasLongRun ||
        !this.#ticker ||
        now - reconciledAt > Math.min(runtime.settings.lease / 4, RECONCILE_BRIEF_MS)
      ) {
        await reconcile(this, this.runs);
        reconciledAt = now;
      }
      return this.#ticker ? RECONCILE_MS : runtime.settings.lease;
    };
    this.#reconciler = new Loop('check claims', runtime.logger, pass, { unref: true, startIn: runtime.settings.lease });
  }

  static async start(runtime: Runtime, presence: () => Presence): Promise<Runner> {
    const [client, injector] = await Promise.all([runtime.client(), injectorOf(runtime)]);
    return new Runner(runtime, client, injector, await Lease.take(runtime, client, presence));
  }

  get leaseId(): string {
    return this.lease.id;
  }

  /** A run is in memory from before its claim is written until its ending is, or it would look forgotten. */
  open(definition: Definition, row: Row): Run {
    const run = new Run(this, definition, row);
    this.runs.add(run);
    if (!this.#ticker) {
      this.#tickedAt = performance.now();
      this.#ticker = setInterval(() => this.#tick(), TICK_MS);
      this.#reconciler.wake(RECONCILE_MS);
    }
    return run;
  }

  execute(run: Run, claimed: Row): Promise<Ending> | Ending {
    run.row = claimed;
    // A claim that was answered only after the grace is not started.
    return this.#interrupting ? { kind: 'unstarted' } : run.execute();
  }

  /** Lets runs end within the grace, and then takes the rest back. The lease is renewed throughout. */
  async stop(grace: number): Promise<void> {
    await within(grace, this.work.settled());
    this.#interrupting = true;
    const reason = new OperantError('INTERRUPTED', 'The worker is shutting down, and its grace has ended.');
    for (const run of this.runs.all) run.abort(reason, { kind: 'interrupted' });
    await within(FAREWELL_MS, this.work.settled());
    await within(FAREWELL_MS / 4, limiterOf(this.runtime).settled());
    this.#giveUp.abort();
    clearInterval(this.#ticker);
    this.#stopWatching();
    void this.#reconciler.stop();
    await Promise.all([this.#watchdog.stop(), this.lease.release()]);
  }

  #tick(): void {
    const now = performance.now();
    if (now - this.#tickedAt >= SHORTEST_BLOCK_MS) this.#excuseBystanders(this.#tickedAt, now);
    this.#tickedAt = now;
    for (const run of this.runs.all) {
      if (run.phase !== 'running') continue;
      if (now - run.beganAt - run.excusedMs < (run.row.policy.timeout ?? Infinity)) run.saveLogsIfDue(now);
      else run.abort(timeoutError(run.row), timeoutEnding(run.row));
    }
    this.onTick?.(now);
    if (this.runs.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  /** The event loop was blocked, which counts only against the timeout of the run that blocked it. */
  #excuseBystanders(from: number, until: number): void {
    // With no heartbeat thread to ask, a run that is alone is taken to be the one.
    if (sightings.askedAt < from && this.runs.size === 1) return;
    // A run that blocks where it cannot be seen must still time out in the end.
    const most = sightings.foundAt >= from ? Infinity : LEASES_OF_DOUBT * this.runtime.settings.lease;
    for (const run of this.runs.all) {
      if (run.phase !== 'running' || run.seenBlockingAt >= from) continue;
      run.excusedMs = Math.max(run.excusedMs, Math.min(run.excusedMs + until - Math.max(from, run.beganAt), most));
    }
  }
}
