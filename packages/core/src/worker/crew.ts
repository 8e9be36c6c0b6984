import { OperantError } from '../errors.ts';
import { injectorOf } from '../injection/injector.ts';
import { pausedAmong, QUEUES_READ_MS, readQueues } from '../queues/queue-entries.ts';
import { gateOf, type PoisonGate } from '../running/poison-gate.ts';
import { Runner } from '../running/runner.ts';
import type { Runtime } from '../runtime.ts';
import { Loop } from '../time/loop.ts';
import { sharedStopper, sleep, within } from '../time/waiting.ts';
import type { Delivery, Transport } from '../transport/contract.ts';
import { Feed, Vacancies } from './feed.ts';
import { Paces, Turnover } from './hand-back.ts';
import { HeldJob } from './held-job.ts';
import { OperatorWatch } from './operator-watch.ts';
import type { WorkerSettings } from './options.ts';
import { type Shift, Slot } from './slot.ts';
import { isStopRequested } from './stop-request.ts';
import { Strangers } from './strangers.ts';

/** How long an aborted run keeps its slot before it is abandoned. */
const OVERRUN_GRACE_MS = 5000;
/** The same at shutdown, when the process is about to exit. */
const LAST_OVERRUN_MS = 300;
const LEAST_ABANDONED_LIMIT = 10;
const CLOSE_MS = 300;

/** A started worker: its slots, and the feeds that fill them. */
export class Crew implements Shift {
  readonly strangers: Strangers;
  readonly turnover = new Turnover();
  fairShare = 0;
  readonly #stopper = sharedStopper();
  readonly #vacancies: Vacancies;
  readonly #slots = new Set<Slot>();
  readonly #operatorWatch: OperatorWatch;
  readonly #surveyor: Loop;
  #paused: ReadonlySet<string>;
  /** How many more operations it may start. At 0 it stops, once those that it has are done. */
  #budget: number;
  #stopping = false;
  #abandoned = 0;

  private constructor(
    readonly runner: Runner,
    readonly gate: PoisonGate,
    readonly paces: Paces,
    private readonly feeds: Map<string, Feed>,
    private readonly transport: Transport,
    private readonly settings: WorkerSettings,
    private readonly quit: (error?: OperantError) => void,
    paused: ReadonlySet<string>,
  ) {
    this.#paused = paused;
    this.#budget = settings.maxOperations;
    this.#vacancies = new Vacancies(settings.concurrency);
    this.strangers = new Strangers(runner.runtime.logger);
    this.#operatorWatch = new OperatorWatch(runner);
    runner.onTick = (now): void => {
      let left = 0;
      for (const slot of this.#slots) left += slot.left;
      this.fairShare = left / settings.concurrency;
      for (const slot of this.#slots) slot.review(now);
    };
    this.#serve(settings.queues ?? runner.runtime.registry.all.map(({ policy }) => policy.queue));
    this.#surveyor = new Loop('look for queues', runner.runtime.logger, () => this.#survey());
  }

  static async start(runtime: Runtime, settings: WorkerSettings, quit: (error?: OperantError) => void): Promise<Crew> {
    const injector = await injectorOf(runtime);
    for (const definition of runtime.registry.all) injector.builderOf(definition);
    const queues = await readQueues(await runtime.client());
    const isInUse = (queue: string): boolean =>
      queues.has(queue) || runtime.registry.all.some(({ policy }) => policy.queue === queue);
    for (const queue of settings.queues?.filter((name) => !isInUse(name)) ?? []) {
      runtime.logger.warn(
        { queue },
        `No class uses the queue ${queue}, and nothing has been sent to it yet. Is it spelt right?`,
      );
    }
    const transport = await runtime.transport();
    const [paces, feeds] = [new Paces(), new Map<string, Feed>()];
    const { concurrency } = settings;
    const runner = await Runner.start(runtime, () => ({
      role: 'worker',
      queues: [...feeds.keys()],
      concurrency,
      slow: paces.slow,
    }));
    return new Crew(runner, gateOf(runtime), paces, feeds, transport, settings, quit, pausedAmong(queues));
  }

  get signal(): AbortSignal {
    return this.#stopper.signal;
  }

  /** Stop claiming, hand back what has not started, keep the lease alive, abort after the grace. */
  async stop(grace: number): Promise<void> {
    this.#stopping = true;
    this.#stopper.abort();
    void this.#surveyor.stop();
    const feeds = [...this.feeds.values()];
    for (const feed of feeds) void this.runner.work.add(feed.stop());
    await this.runner.stop(grace);
    await within(CLOSE_MS, Promise.allSettled(feeds.map((feed) => feed.close())));
  }

  idleSlots(): number {
    let { free } = this.#vacancies;
    if (free > 0) for (const feed of this.feeds.values()) free = feed.dry ? free - feed.expected : 0;
    return Math.max(free, 0);
  }

  handedBack(queue: string, jobs: number): void {
    (this.feeds.get(queue) as Feed).expected += jobs;
  }

  mayStart(queue: string): boolean {
    return !this.#stopping && this.#budget > 0 && !this.#paused.has(queue);
  }

  spend(operations: number): void {
    this.#budget -= operations;
  }

  async outwait(overrun: Promise<unknown>): Promise<void> {
    await Promise.race([overrun, sleep(OVERRUN_GRACE_MS, this.signal)]);
    if (await within(this.#stopping ? LAST_OVERRUN_MS : 0, overrun)) return;
    void overrun.then(() => this.#abandoned--);
    if (++this.#abandoned <= Math.max(this.settings.concurrency, LEAST_ABANDONED_LIMIT) || this.#stopping) return;
    const message = `${this.#abandoned} runs are still going after they were aborted, so this worker is stopping. Restart its process, and pass this.signal to what run() awaits.`;
    this.quit(new OperantError('TOO_MANY_ABANDONED', message));
  }

  async #survey(): Promise<number> {
    const { client, leaseId, runtime } = this.runner;
    const [queues, stopRequested] = await Promise.all([readQueues(client), isStopRequested(client, leaseId)]);
    this.#paused = pausedAmong(queues);
    if (!this.settings.queues) this.#serve([...queues.keys()]);
    if (stopRequested && this.#budget > -Infinity) {
      runtime.logger.info({}, 'This worker was asked to stop, and will once its running operations have ended.');
      this.#budget = -Infinity;
      this.#quitIfSpent();
    }
    await this.#operatorWatch.check();
    return QUEUES_READ_MS;
  }

  #quitIfSpent(): void {
    if (this.#budget <= 0 && this.#slots.size === 0) this.quit();
  }

  #serve(queues: readonly string[]): void {
    for (const queue of queues) {
      if (this.feeds.has(queue) || this.#stopping) continue;
      const feed = new Feed(queue, this.runner.runtime.logger, this.transport.consume(queue), {
        vacancies: this.#vacancies,
        mayTake: (): boolean => !this.gate.closed && this.mayStart(queue),
        fill: (delivery): void => void this.runner.work.add(this.#work(delivery)),
      });
      this.feeds.set(queue, feed);
      this.runner.lease.refresh();
    }
  }

  async #work(delivery: Delivery): Promise<void> {
    const slot = new Slot(this, new HeldJob(this.runner, this.transport, delivery));
    this.#slots.add(slot);
    this.turnover.took(delivery.job);
    try {
      await slot.work();
    } catch {
      this.runner.runtime.logger.debug({ job: delivery.job.id }, 'The worker stopped before the store answered.');
    }
    this.#slots.delete(slot);
    this.turnover.madeRoom(performance.now());
    this.#vacancies.release(1);
    this.#quitIfSpent();
  }
}
