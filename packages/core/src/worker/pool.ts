import { Loop } from '../base/async/loop.ts';
import { sharedAbortController, sleep, within } from '../base/async/waiting.ts';
import { OperantError } from '../base/errors.ts';
import type { ServiceDependencies } from '../execution/context.ts';
import { Runner } from '../execution/runner.ts';
import { startThreads } from '../execution/thread-trip.ts';
import type { LocalWorker } from '../jobs/hand-over.ts';
import { HeldJob, type HeldJobContext } from '../jobs/held-job.ts';
import type { Presence } from '../jobs/processes.ts';
import { pausedAmong, QUEUES_READ_MS, readQueues } from '../jobs/queue-entries.ts';
import type { Row } from '../model/row.ts';
import { operatorContextOf } from '../operator/context.ts';
import type { Delivery, Transport } from '../ports/transport.ts';
import { BusySlots } from './busy-slots.ts';
import type { WorkerContext } from './context.ts';
import type { CrashIsolation } from './crash-isolation.ts';
import { recheckDiverged } from './diverged.ts';
import { JobFetcher } from './fetcher.ts';
import { FreeSlots } from './free-slots.ts';
import { runLoneOperation } from './lone-slot.ts';
import { OperatorWatch } from './operator-watch.ts';
import type { WorkerSettings } from './options.ts';
import { Resumer } from './resumer.ts';
import { RunTimes } from './run-times.ts';
import { Slot } from './slot.ts';
import { isStopRequested } from './stop-request.ts';
import { UnknownClasses } from './unknown-classes.ts';
import { warnOfUnusedQueues } from './unused-queues.ts';

/** How long an aborted run keeps its slot before it is abandoned. */
const OVERRUN_GRACE_MS = 5000;
/** The same at shutdown, when the process is about to exit. */
const LAST_OVERRUN_MS = 300;
const LEAST_ABANDONED_LIMIT = 10;
const CLOSE_MS = 300;

export interface WorkerDependencies extends ServiceDependencies {
  /** Shared by an app's workers, because a crash takes them all. */
  readonly isolation: CrashIsolation;
}

/** What `start` has made by the time that the pool itself is. */
interface PoolParts {
  readonly runner: Runner;
  readonly slots: BusySlots;
  readonly isolation: CrashIsolation;
  readonly runTimes: RunTimes;
  readonly unknownClasses: UnknownClasses;
  /** By queue. The lease lists these, so the map is made before the runner. */
  readonly fetchers: Map<string, JobFetcher>;
  readonly transport: Transport;
  readonly paused: ReadonlySet<string>;
}

/** A started worker: its slots, and for each queue a fetcher that fills them. */
export class WorkerPool implements WorkerContext, LocalWorker {
  readonly runner: Runner;
  readonly slots: BusySlots;
  readonly isolation: CrashIsolation;
  readonly runTimes: RunTimes;
  readonly unknownClasses: UnknownClasses;
  readonly #fetchers: Map<string, JobFetcher>;
  readonly #jobContext: HeldJobContext;
  readonly #stopper = sharedAbortController();
  /** By queue, for those that have a number of their own. */
  readonly #ownSlots: ReadonlyMap<string, FreeSlots>;
  readonly #otherSlots: FreeSlots;
  readonly #operatorWatch: OperatorWatch;
  readonly #resumer: Resumer;
  readonly #poller: Loop;
  #paused: ReadonlySet<string>;
  /** How many more operations the worker may start. At 0 it stops, once those that it has started are done. */
  #startsLeft: number;
  #wasAskedToStop = false;
  #isStopping = false;
  #hasRechecked = false;
  #abandoned = 0;

  private constructor(
    { runner, slots, isolation, runTimes, unknownClasses, fetchers, transport, paused }: PoolParts,
    private readonly settings: WorkerSettings,
    private readonly quit: (error?: OperantError) => void,
  ) {
    const { store, registry, logger, leaseMs } = runner.context;
    this.runner = runner;
    this.slots = slots;
    this.isolation = isolation;
    this.runTimes = runTimes;
    this.unknownClasses = unknownClasses;
    this.#fetchers = fetchers;
    this.#jobContext = { store, transport, logger, leaseMs, retries: runner.retries, work: runner.work };
    this.#paused = paused;
    this.#startsLeft = settings.maxOperations;
    const all = new FreeSlots(settings.concurrency);
    this.#ownSlots = new Map([...settings.slotsOf].map(([queue, count]) => [queue, new FreeSlots(count, all)]));
    this.#otherSlots = settings.slotsOf.size === 0 ? all : new FreeSlots(settings.otherSlots, all);
    this.#operatorWatch = new OperatorWatch(store, logger);
    this.#resumer = new Resumer(operatorContextOf(runner.context, transport), () => [...fetchers.keys()]);
    this.#serve(settings.queues ?? registry.all.map(({ policy }) => policy.queue));
    this.#poller = new Loop('look for queues', logger, () => this.#poll());
    runner.context.localWorkers.all.add(this);
  }

  /** The pool calls `quit` when the worker should stop by itself. */
  static async start(
    { openContext, openTransport, isolation }: WorkerDependencies,
    settings: WorkerSettings,
    quit: (error?: OperantError) => void,
  ): Promise<WorkerPool> {
    const context = await openContext(() => true);
    await startThreads(context);
    const queues = await readQueues(context.store);
    warnOfUnusedQueues(context, settings.queues ?? [], queues);
    const transport = await openTransport();
    const { concurrency } = settings;
    const [slots, runTimes, fetchers] = [new BusySlots(concurrency), new RunTimes(), new Map<string, JobFetcher>()];
    const unknownClasses = new UnknownClasses(context.store, context.logger);
    const presence = (): Presence => ({
      role: 'worker',
      queues: settings.queues ?? [...fetchers.keys()],
      servesAll: !settings.queues,
      concurrency,
      slow: runTimes.slow,
      withOnFailure: context.registry.namesWithOnFailure,
      lacks: unknownClasses.names,
      hasBatches: context.registry.hasBatches,
    });
    const runner = await Runner.start(context, presence, (now) => slots.onTick(now));
    const parts = {
      runner,
      slots,
      isolation,
      runTimes,
      unknownClasses,
      fetchers,
      transport,
      paused: pausedAmong(queues),
    };
    return new WorkerPool(parts, settings, quit);
  }

  get signal(): AbortSignal {
    return this.#stopper.signal;
  }

  /** Stops claiming, gives back what has not started, keeps the lease alive, and aborts the runs that outlast the grace. */
  async stop(grace: number): Promise<void> {
    this.#isStopping = true;
    this.#stopper.abort();
    void this.#poller.stop();
    void this.#resumer.stop();
    const fetchers = [...this.#fetchers.values()];
    for (const fetcher of fetchers) void this.runner.work.add(fetcher.stop());
    this.runner.handOverWorkflows();
    await this.runner.stop(grace);
    this.runner.context.localWorkers.all.delete(this);
    await within(CLOSE_MS, Promise.allSettled(fetchers.map((fetcher) => fetcher.close())));
  }

  idleSlots(queue: string): number {
    const slots = this.#slotsOf(queue);
    let { free } = slots;
    for (const [other, { isDrained, givenBackJobs }] of free > 0 ? this.#fetchers : [])
      if (this.#slotsOf(other) === slots) free = isDrained ? free - givenBackJobs : 0;
    return Math.max(free, 0);
  }

  get concurrency(): number {
    return this.settings.concurrency;
  }

  serves(queue: string): boolean {
    return this.#fetchers.has(queue);
  }

  /** A fetcher that is waiting for a signal has seen its queue empty. So has every other that shares its slots, or they would not be idle. */
  slotsToOffer(queue: string): number {
    return this.#fetchers.get(queue)?.isWaiting && this.#mayTake(queue) ? this.idleSlots(queue) : 0;
  }

  offer(delivery: Delivery): boolean {
    const { queue, name } = delivery.job;
    // A job can wait for a thread for longer than a lease, and would count as lost unless the transport holds it.
    if (this.slotsToOffer(queue) === 0 || this.runner.context.registry.find(name)?.threadFile) return false;
    this.#slotsOf(queue).reserveOne();
    this.#fillSlot(delivery);
    return true;
  }

  get leaseId(): string {
    return this.runner.leaseId;
  }

  whileClaiming<T>(call: Promise<T>): Promise<T> {
    return this.runner.whileClaiming(call);
  }

  start(claimed: Row): boolean {
    const { queue } = claimed.policy;
    if (this.slotsToOffer(queue) === 0 || !this.isolation.tryEnter(0)) return false;
    this.#slotsOf(queue).reserveOne();
    void this.runner.work.add(this.#useSlot(queue, runLoneOperation(this, claimed)));
    return true;
  }

  permitSize(name: string): number {
    return this.runTimes.permitSize(name);
  }

  gaveBack(queue: string, jobs: number): void {
    const fetcher = this.#fetchers.get(queue);
    if (fetcher) fetcher.givenBackJobs += jobs;
  }

  mayStart(queue: string): boolean {
    return !this.#isStopping && !this.#wasAskedToStop && this.#startsLeft > 0 && !this.#paused.has(queue);
  }

  countStarts(operations: number): void {
    this.#startsLeft -= operations;
  }

  async waitForAborted(overrun: Promise<unknown>): Promise<void> {
    await Promise.race([overrun, sleep(OVERRUN_GRACE_MS, this.signal)]);
    if (await within(this.#isStopping ? LAST_OVERRUN_MS : 0, overrun)) return;
    void overrun.then(() => this.#abandoned--);
    if (++this.#abandoned <= Math.max(this.settings.concurrency, LEAST_ABANDONED_LIMIT) || this.#isStopping) return;
    const message = `${this.#abandoned} runs are still going after they were aborted, so this worker is stopping. Restart its process, and pass this.signal to what run() awaits.`;
    this.quit(new OperantError('TOO_MANY_ABANDONED', message));
  }

  /** Learns of new and paused queues, and of a request to stop. */
  async #poll(): Promise<number> {
    const { store, logger } = this.runner.context;
    const [queues, mustStop] = await Promise.all([readQueues(store), isStopRequested(store, this.runner.leaseId)]);
    this.#paused = pausedAmong(queues);
    if (!this.settings.queues) this.#followQueues(queues);
    if (mustStop && !this.#wasAskedToStop) {
      logger.info({}, 'This worker was asked to stop, and will once its running operations have ended.');
      this.#wasAskedToStop = true;
      this.#quitIfDone();
    }
    await this.#operatorWatch.check();
    if (!this.#hasRechecked) await recheckDiverged(this.runner.context, this.signal);
    this.#hasRechecked = true;
    return QUEUES_READ_MS;
  }

  /** Serves the queues that have appeared, and lets go of those that were deleted and that no class names. */
  #followQueues(queues: ReadonlyMap<string, unknown>): void {
    this.#serve([...queues.keys()]);
    const named = new Set(this.runner.context.registry.all.map(({ policy }) => policy.queue));
    for (const [queue, fetcher] of this.#fetchers) {
      if (queues.has(queue) || named.has(queue)) continue;
      this.#fetchers.delete(queue);
      void this.runner.work.add(fetcher.stop().then(() => fetcher.close()));
      this.runner.lease.refresh();
    }
  }

  #mayTake(queue: string): boolean {
    return !this.isolation.isExclusive && this.mayStart(queue) && !this.unknownClasses.isStandingBack(queue);
  }

  #slotsOf(queue: string): FreeSlots {
    return this.#ownSlots.get(queue) ?? this.#otherSlots;
  }

  #quitIfDone(): void {
    if ((this.#wasAskedToStop || this.#startsLeft <= 0) && this.slots.size === 0) this.quit();
  }

  #serve(queues: readonly string[]): void {
    const { logger, transport } = this.#jobContext;
    for (const queue of queues) {
      if (this.#fetchers.has(queue) || this.#isStopping) continue;
      const fetcher = new JobFetcher(queue, logger, transport.consume(queue), {
        freeSlots: this.#slotsOf(queue),
        mayTake: (): boolean => this.#mayTake(queue),
        isStandingBack: (): boolean => this.unknownClasses.isStandingBack(queue),
        fill: (delivery): void => this.#fillSlot(delivery),
      });
      this.#fetchers.set(queue, fetcher);
      this.runner.lease.refresh();
    }
  }

  #fillSlot(delivery: Delivery): void {
    const slot = new Slot(this, new HeldJob(this.#jobContext, delivery));
    void this.runner.work.add(this.#useSlot(delivery.job.queue, slot.work()));
  }

  /** Frees a reserved slot once its work is over. */
  async #useSlot(queue: string, work: Promise<void>): Promise<void> {
    await work.catch(() => this.#jobContext.logger.debug({ queue }, 'The worker stopped before the store answered.'));
    this.#slotsOf(queue).release(1);
    this.#quitIfDone();
  }
}
