import type { App } from '../app.ts';
import { openStation, queueDue, type Station } from '../operator/pass.ts';
import { pausedAmong, readQueues } from '../queues/queue-entries.ts';
import { gateOf } from '../running/poison-gate.ts';
import { Runner } from '../running/runner.ts';
import { type Runtime, runtimeOf } from '../runtime.ts';
import { Lazy, within } from '../time/waiting.ts';
import type { Delivery } from '../transport/contract.ts';
import { Paces, Turnover } from '../worker/hand-back.ts';
import { HeldJob } from '../worker/held-job.ts';
import { type Shift, Slot } from '../worker/slot.ts';
import { Strangers } from '../worker/strangers.ts';

/** A run that takes longer may be waiting for another operation, so the next starts beside it. */
const PATIENCE_MS = 50;

/** Plays Operator and worker a step at a time, with their own code and none of their loops. For the test kit. */
export class Stepper {
  readonly #runtime: Runtime;
  readonly #parts: Lazy<{ station: Station; shift: Shift }>;

  /** `take` gives the next job of a queue that is not paused. */
  constructor(
    app: App,
    private readonly take: (paused: ReadonlySet<string>) => Delivery | undefined,
  ) {
    this.#runtime = runtimeOf(app);
    this.#parts = new Lazy(async () => ({
      station: await openStation(this.#runtime),
      shift: await this.#startShift(),
    }));
    this.#runtime.services.add({ stop: () => this.#parts.reset(({ shift }) => shift.runner.stop(0)) });
  }

  /** Runs all that is due, and all that this makes due. Resolves to when the next operation or alarm falls due, or to Infinity. */
  async drain(beforeEach: () => void): Promise<number> {
    const { station, shift } = await this.#parts.get();
    const { client, transport } = station;
    const working = new Set<Promise<void>>();
    for (;;) {
      const wasWorking = working.size > 0;
      beforeEach();
      await queueDue(station, client.clock.now());
      const delivery = this.take(pausedAmong(await readQueues(client)));
      if (delivery) {
        const slot = new Slot(shift, new HeldJob(shift.runner, transport, delivery));
        shift.runner.onTick = (now): void => slot.review(now);
        const work: Promise<void> = slot.work().finally(() => working.delete(work));
        working.add(work);
      } else if (!wasWorking) {
        const { next, alarm } = await client.store.due({ until: -1, limit: 1, skipLanes: [] });
        return Math.min(next ?? Infinity, alarm ?? Infinity);
      }
      await within(PATIENCE_MS, Promise.all(working));
    }
  }

  async #startShift(): Promise<Shift> {
    const runtime = this.#runtime;
    return {
      runner: await Runner.start(runtime, () => ({ role: 'foreground' })),
      gate: gateOf(runtime),
      paces: new Paces(),
      turnover: new Turnover(),
      strangers: new Strangers(runtime.logger),
      signal: new AbortController().signal,
      idleSlots: () => 0,
      fairShare: 0,
      handedBack: () => {},
      mayStart: () => true,
      spend: () => {},
      outwait: async () => {},
    };
  }
}
