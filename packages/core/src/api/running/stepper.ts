import { Lazy } from '../../base/async/lazy.ts';
import { within } from '../../base/async/waiting.ts';
import { Runner } from '../../execution/runner.ts';
import { HeldJob } from '../../jobs/held-job.ts';
import { pausedAmong, readQueues } from '../../jobs/queue-entries.ts';
import { type OperatorContext, openOperatorContext } from '../../operator/context.ts';
import { queueDue } from '../../operator/pass.ts';
import { Queueing } from '../../operator/queueing.ts';
import type { Delivery } from '../../ports/transport.ts';
import { BusySlots } from '../../worker/busy-slots.ts';
import type { WorkerContext } from '../../worker/context.ts';
import type { WorkerDependencies } from '../../worker/pool.ts';
import { RunTimes } from '../../worker/run-times.ts';
import { Slot } from '../../worker/slot.ts';
import { UnknownClasses } from '../../worker/unknown-classes.ts';

/** A run that takes longer than this may be waiting for another operation, so the next job is started beside it. */
const RUN_ALONE_MS = 50;

/** Gives the next job of a queue that is not paused. */
export type TakeJob = (paused: ReadonlySet<string>) => Delivery | undefined;

interface Connected {
  readonly context: OperatorContext;
  readonly queueing: Queueing;
  readonly worker: WorkerContext;
}

/** For the test kit: does the work of an Operator and a worker on demand, with their own code and none of their loops. */
export class Stepper {
  readonly #connected: Lazy<Connected>;

  constructor(
    dependencies: WorkerDependencies,
    private readonly take: TakeJob,
  ) {
    this.#connected = new Lazy(() => connect(dependencies));
    dependencies.lifetime.services.add({ stop: () => this.#connected.reset(({ worker }) => worker.runner.stop(0)) });
  }

  /** Runs all that is due, and all that this makes due. Resolves to when the next operation or timer falls due, or to Infinity. */
  async drain(beforeEach: () => void): Promise<number> {
    const { context, queueing, worker } = await this.#connected.get();
    const { store, timerKinds } = context;
    const working = new Set<Promise<void>>();
    for (;;) {
      const wasWorking = working.size > 0;
      beforeEach();
      await context.limiter.idle();
      await queueDue(context, queueing, store.clock.now());
      const delivery = this.take(pausedAmong(await readQueues(store)));
      if (delivery) {
        const slot = new Slot(worker, new HeldJob({ ...context, work: worker.runner.work }, delivery));
        const work: Promise<void> = slot.work().finally(() => working.delete(work));
        working.add(work);
      } else if (!wasWorking) {
        const { next, timers } = await store.nextDue(timerKinds);
        return Math.min(next ?? Infinity, ...timers);
      }
      await within(RUN_ALONE_MS, Promise.all(working));
    }
  }
}

/** The worker has no limit on its slots, is never paused or stopped, and does not wait for aborted runs. */
async function connect(dependencies: WorkerDependencies): Promise<Connected> {
  const context = await openOperatorContext(dependencies);
  const slots = new BusySlots(Infinity);
  const worker: WorkerContext = {
    runner: await Runner.start(
      context,
      () => ({ role: 'foreground' }),
      (now) => slots.onTick(now),
    ),
    slots,
    isolation: dependencies.isolation,
    runTimes: new RunTimes(),
    unknownClasses: new UnknownClasses(context.store, context.logger),
    signal: new AbortController().signal,
    idleSlots: () => 0,
    gaveBack: () => {},
    mayStart: () => true,
    countStarts: () => {},
    waitForAborted: async () => {},
  };
  return { context, queueing: new Queueing(context), worker };
}
