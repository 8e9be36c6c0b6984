import { random } from 'es-toolkit';
import { Loop } from '../base/async/loop.ts';
import { performance } from '../base/async/node-timers.ts';
import { within } from '../base/async/waiting.ts';
import type { Cron } from '../base/time/cron.ts';
import { MINUTE } from '../base/time/duration.ts';
import { FOLLOW_UP } from '../commit/follow-ups.ts';
import { recoverLapsedClaims } from '../execution/external-claims.ts';
import { Lease } from '../execution/leases/lease.ts';
import { notePass } from '../jobs/last-pass.ts';
import { NONE } from '../model/row.ts';
import { recoverFromClockStep } from './clock-step.ts';
import type { OperatorContext } from './context.ts';
import { recoverLapsedLeases } from './lapsed-leases.ts';
import { recoverLostJobs } from './lost-jobs.ts';
import { queueDue } from './pass.ts';
import { prune } from './prune.ts';
import type { Queueing } from './queueing.ts';
import { fireTimers } from './timers.ts';

/** Hints can be lost, and never arrive through a transaction pooler, so the store is asked this often anyway. */
const POLL_MS = 1000;
const RESEND_MS = 200;
const NOTE_PASS_MS = 5000;
const STOP_MS = 1000;

/** A started Operator: one loop queues due work, and beside it there is one for each kind of timer and of maintenance. */
export class OperatorLoops {
  readonly #loops: Loop[];
  /** Each kind has a loop of its own, because one timer can mean work on 100,000 operations. */
  readonly #timerLoops: Loop[];
  readonly #unsubscribe: (() => void) | undefined;
  #passNotedAt = -Infinity;
  /** A take that follows a hint of work alone does not ask for the timers, which spares the store a look at each kind. */
  #timersReadAt = -Infinity;
  #nextTick = Infinity;

  private constructor(
    private readonly context: OperatorContext,
    private readonly queueing: Queueing,
    private readonly lease: Lease,
    cron: Cron | undefined,
  ) {
    const { store, logger, timerKinds } = context;
    const queueLoop = new Loop('queue due operations', logger, (signal) =>
      cron ? this.#queueOnTick(cron, signal) : this.#queuePage(),
    );
    this.#timerLoops = timerKinds.map((kind) => this.#timerLoop(kind, queueLoop));
    this.#unsubscribe = cron
      ? undefined
      : store.driver.onScheduled((at, mayBeTimer) => {
          if (mayBeTimer) this.#timersReadAt = -Infinity;
          queueLoop.wake(at - store.clock.now());
        });
    this.#loops = [
      queueLoop,
      ...this.#timerLoops,
      this.#maintenanceLoop('recover from crashes', (signal) => recoverLapsedLeases(context, signal)),
      // A round looks at every job of a backlog, so it rests five times as long as it took, up to a lease.
      this.#maintenanceLoop('look for lost jobs', (signal) => recoverLostJobs(context, signal), 5),
      this.#maintenanceLoop('take back lapsed claims', () => recoverLapsedClaims(context)),
      this.#maintenanceLoop('apply the rules of classes', () => context.features.applyClasses()),
      this.#maintenanceLoop('prune', (signal) => prune(context, signal)),
    ];
  }

  /** `expression` is the text of `cron`, for `app.status`. */
  static async start(
    context: OperatorContext,
    queueing: Queueing,
    expression: string | undefined,
    cron: Cron | undefined,
  ): Promise<OperatorLoops> {
    const lease = await Lease.take(context, () => ({ role: 'operator', cron: expression ?? null }));
    return new OperatorLoops(context, queueing, lease, cron);
  }

  /** Finishes the page under way. If an outage prevents that, recovery finds what is left. */
  async stop(): Promise<void> {
    this.#unsubscribe?.();
    const flushed = Promise.all(this.#loops.map((loop) => loop.stop())).then(() =>
      Promise.all([this.queueing.outbox.flush(), this.context.limiter.idle()]),
    );
    await within(STOP_MS, flushed);
    await this.lease.release();
  }

  /** It sleeps until `#queuePage` wakes it, because the scan for due work also gives the time of the next timer. */
  #timerLoop(kind: string, queueLoop: Loop): Loop {
    const { store, logger } = this.context;
    const pass = async (): Promise<number> => {
      await store.refreshClock();
      if (await fireTimers(this.context, store.clock.now(), [kind], false)) {
        this.#timersReadAt = -Infinity;
        queueLoop.wake();
      }
      return Infinity;
    };
    const task = kind === FOLLOW_UP ? 'do follow-up tasks' : `act on each ${kind} that is due`;
    return new Loop(task, logger, pass, { startIn: Infinity });
  }

  #maintenanceLoop(task: string, round: (signal: AbortSignal) => Promise<unknown>, restFactor = 0): Loop {
    const { store, logger, leaseMs } = this.context;
    return new Loop(task, logger, async (signal) => {
      await store.refreshClock();
      const began = performance.now();
      await round(signal);
      // A round is also long when an outage has held it up, and that is when the next is needed most.
      const rest = Math.min((performance.now() - began) * restFactor, leaseMs);
      return Math.max(Math.min(leaseMs / 4, 2000), rest) * random(0.9, 1.1);
    });
  }

  async #queuePage(): Promise<number> {
    const { store, timerKinds } = this.context;
    const { outbox } = this.queueing;
    outbox.retry();
    const readsTimers = performance.now() - this.#timersReadAt > POLL_MS / 2;
    if (readsTimers) this.#timersReadAt = performance.now();
    const { next, timers, blocked } = await this.queueing.page({
      timerKinds: readsTimers ? timerKinds : NONE,
      mayClaim: true,
    });
    for (const [index, at] of timers.entries()) {
      const wait = at - store.clock.now();
      // The 2 ms are for Node's timers, which can fire a millisecond early.
      if (wait < POLL_MS * 2) this.#timerLoops[index]?.wake(wait > 0 ? wait + 2 : 0);
    }
    if (performance.now() - this.#passNotedAt > NOTE_PASS_MS) {
      this.#passNotedAt = performance.now();
      await Promise.all([recoverFromClockStep(this.context), this.context.storeWatch.check()]);
      await notePass(store, false);
    }
    return Math.min(blocked || !outbox.isEmpty ? RESEND_MS : POLL_MS, (next ?? Infinity) - store.clock.now());
  }

  /** A tick whose pass fails is tried again. Ticks that go by during a pass are skipped. */
  async #queueOnTick(cron: Cron, signal: AbortSignal): Promise<number> {
    const { store } = this.context;
    await store.clock.sync();
    // The clock may have been put back since the tick was worked out.
    this.#nextTick = Math.min(this.#nextTick, cron(store.clock.now()));
    if (store.clock.now() >= this.#nextTick) {
      await Promise.all([recoverFromClockStep(this.context), this.context.storeWatch.check()]);
      await queueDue(this.context, this.queueing, store.clock.now(), signal);
      await notePass(store, false);
      this.#nextTick = cron(store.clock.now());
    }
    return Math.min(MINUTE, this.#nextTick - store.clock.now());
  }
}
