import { Loop } from '../base/async/loop.ts';
import { clearInterval, performance, setInterval } from '../base/async/node-timers.ts';
import { Outage } from '../base/async/outage.ts';
import { Pending } from '../base/async/pending.ts';
import { sharedAbortController, within } from '../base/async/waiting.ts';
import { OperantError } from '../base/errors.ts';
import type { Retries } from '../commit/retries.ts';
import type { Definition } from '../definition/definition.ts';
import type { Presence } from '../jobs/processes.ts';
import { INTERRUPTED, timeoutEnding, timeoutError } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import { ActiveRuns } from './active-runs.ts';
import type { ExecutionContext } from './context.ts';
import { SHORTEST_BLOCK_MS, UNKNOWN_BLOCK_LEASES } from './leases/backup-heartbeat.ts';
import { blockerChecks, watchForBlocker } from './leases/blocker.ts';
import { HeartbeatThread } from './leases/heartbeat-thread.ts';
import { Lease } from './leases/lease.ts';
import { reconcile } from './reconcile.ts';
import { Run, type RunOwner } from './run.ts';

export const DEFAULT_GRACE = 25_000;
/** One timer checks all runs this often, so that a run costs no timer of its own. */
export const TICK_MS = 20;
/** How often the claims are compared with the store, and so how soon a cancel from another process reaches `this.signal`. */
const RECONCILE_MS = 250;
/** Runs this brief are over before a cancel could reach them. While there are no others, the claims are compared less often. */
const BRIEF_MS = 50;
const RECONCILE_BRIEF_MS = 2000;
/** After the grace, how long a shutdown may spend on storing the last endings. */
const LAST_WRITES_MS = 700;

/** Holds one lease, and watches over the runs under it: their timeouts, their claims and their end at shutdown. */
export class Runner implements RunOwner {
  readonly runs = new ActiveRuns<Run>();
  readonly retries: Retries;
  readonly claimingCalls = new Set<Promise<unknown>>();
  isStopping = false;
  /** What a shutdown waits for. */
  readonly work = new Pending();
  readonly #giveUp = sharedAbortController();
  readonly #heartbeatThread: HeartbeatThread;
  readonly #reconciler: Loop;
  readonly #stopWatching = watchForBlocker(this.runs);
  #ticker: NodeJS.Timeout | undefined;
  #tickedAt = 0;
  #reconciledAt = performance.now();
  #isPastGrace = false;

  private constructor(
    readonly context: ExecutionContext,
    readonly lease: Lease,
    private readonly onTick: ((now: number) => void) | undefined,
  ) {
    const { logger, leaseMs } = context;
    this.#heartbeatThread = new HeartbeatThread(context, lease);
    this.retries = { signal: this.#giveUp.signal, outage: new Outage('record work', logger) };
    this.#reconciler = new Loop('check claims', logger, () => this.#reconcileIfDue(), {
      unref: true,
      startIn: leaseMs,
    });
  }

  /** `onTick` is called every `TICK_MS` while there are runs. */
  static async start(
    context: ExecutionContext,
    presence: () => Presence,
    onTick?: (now: number) => void,
  ): Promise<Runner> {
    return new Runner(context, await Lease.take(context, presence), onTick);
  }

  get leaseId(): string {
    return this.lease.id;
  }

  /** Whether a shutdown's grace has ended, after which no run may begin. */
  get isPastGrace(): boolean {
    return this.#isPastGrace;
  }

  /** A run is listed from before its claim is written until its ending is. Otherwise `reconcile` would release the claim. */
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

  /** For a call that may claim a row under this lease before any run is open for it. If it fails, that may be a stray claim. */
  whileClaiming<T>(call: Promise<T>): Promise<T> {
    this.claimingCalls.add(call);
    const forget = (): boolean => this.claimingCalls.delete(call);
    call.then(forget, () => forget() && this.#checkClaimsSoon());
    return this.work.add(call);
  }

  #checkClaimsSoon(): void {
    this.#reconciledAt = -Infinity;
    this.#reconciler.wake(RECONCILE_MS);
  }

  /** Has workflows end their attempts after the steps that are under way, so that the grace cuts off no step. */
  handOverWorkflows(): void {
    this.isStopping = true;
    for (const run of this.runs.all) run.onStopping?.();
  }

  /** Lets runs end within the grace, and then aborts the rest and puts them back. The lease is renewed throughout. */
  async stop(grace: number): Promise<void> {
    await within(grace, this.work.settled());
    this.#isPastGrace = true;
    const reason = new OperantError('INTERRUPTED', 'The worker is shutting down, and its grace has ended.');
    for (const run of this.runs.all) run.abort(reason, INTERRUPTED);
    await within(LAST_WRITES_MS, this.work.settled());
    await within(LAST_WRITES_MS / 4, Promise.all([this.context.limiter.idle(), this.context.features.idle()]));
    this.#giveUp.abort();
    clearInterval(this.#ticker);
    this.#stopWatching();
    void this.#reconciler.stop();
    await Promise.all([this.#heartbeatThread.stop(), this.lease.release()]);
  }

  async #reconcileIfDue(): Promise<number> {
    const { leaseMs } = this.context;
    const now = performance.now();
    const hasLongRun = this.runs.all.some((run) => run.isRunning && now - run.beganAt > BRIEF_MS);
    if (hasLongRun || !this.#ticker || now - this.#reconciledAt > Math.min(leaseMs / 4, RECONCILE_BRIEF_MS)) {
      await reconcile(this);
      this.#reconciledAt = now;
    }
    return this.#ticker ? RECONCILE_MS : leaseMs;
  }

  #tick(): void {
    const now = performance.now();
    if (now - this.#tickedAt >= SHORTEST_BLOCK_MS) this.#excuseBlockedRuns(this.#tickedAt, now);
    this.#tickedAt = now;
    for (const run of this.runs.all) {
      if (!run.isRunning) continue;
      if (now - run.beganAt - run.excusedMs < (run.row.policy.timeout ?? Infinity)) run.saveLogsIfDue(now);
      else run.abort(timeoutError(run.row), timeoutEnding(run.row));
    }
    this.onTick?.(now);
    if (this.runs.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  /** The event loop was blocked for this span, which counts only against the timeout of the run that blocked it. */
  #excuseBlockedRuns(from: number, until: number): void {
    // If no heartbeat thread looked for the blocker, a run that is alone is taken to be it.
    if (blockerChecks.askedAt < from && this.runs.size === 1) return;
    // A blocker that cannot be identified is excused with the others, but only for so long, so that it times out in the end.
    const most = blockerChecks.foundAt >= from ? Infinity : UNKNOWN_BLOCK_LEASES * this.context.leaseMs;
    for (const run of this.runs.all) {
      if (!run.isRunning || run.seenBlockingAt >= from) continue;
      run.excusedMs = Math.max(run.excusedMs, Math.min(run.excusedMs + until - Math.max(from, run.beganAt), most));
    }
  }
}
