import { recoverLapsedClaims } from '../claims/entries.ts';
import { notePass } from '../leases/last-pass.ts';
import { Lease } from '../leases/lease.ts';
import { recoverFromClockStep } from '../recovery/clock-step.ts';
import { recoverLapsedLeases } from '../recovery/lapsed-leases.ts';
import { recoverLostJobs } from '../recovery/lost-jobs.ts';
import { ALARMS } from '../store/contract.ts';
import type { Cron } from '../time/cron.ts';
import { MINUTE } from '../time/duration.ts';
import { Loop, type Pass } from '../time/loop.ts';
import { within } from '../time/waiting.ts';
import { ringAlarms } from './alarms.ts';
import { queueDue, type Station } from './pass.ts';
import { prune } from './prune.ts';

/** Hints can be lost, and never arrive through a transaction pooler, so the store is asked this often anyway. */
const POLL_MS = 1000;
const RESEND_MS = 200;
const NOTE_EVERY_MS = 5000;
const STOP_MS = 1000;

/** A started Operator: one loop queues, and one for each kind of upkeep runs beside it. */
export class Duty {
  readonly #loops: Loop[];
  /** Each kind apart, since one chore can have 100,000 dependants to tell. */
  readonly #alarms: Loop[];
  readonly #unsubscribe: (() => void) | undefined;
  #notedAt = -Infinity;
  #tick = Infinity;

  private constructor(
    private readonly station: Station,
    private readonly lease: Lease,
    cron: Cron | undefined,
  ) {
    const { client, runtime, transport } = station;
    const queueing = new Loop('queue due operations', runtime.logger, (signal) =>
      cron ? this.#queueOnTick(cron, signal) : this.#queuePage(),
    );
    this.#alarms = ALARMS.map((kind) => {
      const ring = async (): Promise<number> => {
        // The scan for due work tells when the next one is.
        if (await ringAlarms(station, (await runtime.client()).clock.now(), [kind])) queueing.wake();
        return Infinity;
      };
      return new Loop(`act on each ${kind} that is due`, runtime.logger, ring, { startIn: Infinity });
    });
    const wake = (at: number): void => queueing.wake(at - client.clock.now());
    this.#unsubscribe = cron ? undefined : client.store.onScheduled(wake);

    const pause = Math.min(runtime.settings.lease / 4, 2000);
    const upkeep = (task: string, round: (signal: AbortSignal) => Promise<number>, restFactor: number): Loop => {
      const pass: Pass = async (signal) => {
        await runtime.client();
        const began = performance.now();
        await round(signal);
        return Math.max(pause, (performance.now() - began) * restFactor) * (0.9 + Math.random() / 5);
      };
      return new Loop(task, runtime.logger, pass);
    };
    this.#loops = [
      queueing,
      ...this.#alarms,
      upkeep('recover from crashes', (signal) => recoverLapsedLeases(station, signal), 0),
      // A round looks at every job of a backlog, so it rests in proportion.
      upkeep('look for lost jobs', (signal) => recoverLostJobs(station, transport, signal), 5),
      upkeep('take back lapsed claims', () => recoverLapsedClaims(runtime, client), 0),
      upkeep('prune', (signal) => prune(client, signal), 0),
    ];
  }

  static async start(station: Station, expression: string | undefined, cron: Cron | undefined): Promise<Duty> {
    const lease = await Lease.take(station.runtime, station.client, () => ({
      role: 'operator',
      cron: expression ?? null,
    }));
    return new Duty(station, lease, cron);
  }

  /** Ends the page under way. If a back end keeps it from that, recovery finds what is left. */
  async stop(): Promise<void> {
    this.#unsubscribe?.();
    const stopped = Promise.all(this.#loops.map((loop) => loop.stop()));
    await within(
      STOP_MS,
      stopped.then(() => this.station.queueing.outbox.flush()),
    );
    await this.lease.release();
  }

  async #queuePage(): Promise<number> {
    const { client, queueing } = this.station;
    queueing.outbox.retry();
    const { next, alarm, blocked } = await queueing.page();
    // A timer can fire a millisecond early.
    const wait = (alarm ?? Infinity) - client.clock.now();
    if (wait < POLL_MS * 2) for (const loop of this.#alarms) loop.wake(wait > 0 ? wait + 2 : 0);
    if (performance.now() - this.#notedAt > NOTE_EVERY_MS) {
      this.#notedAt = performance.now();
      await recoverFromClockStep(this.station);
      await notePass(client, false);
    }
    return Math.min(blocked || !queueing.outbox.isEmpty ? RESEND_MS : POLL_MS, (next ?? Infinity) - client.clock.now());
  }

  /** A tick whose pass fails is tried again. Ticks that go by during a pass are skipped. */
  async #queueOnTick(cron: Cron, signal: AbortSignal): Promise<number> {
    const { client } = this.station;
    await client.clock.sync();
    // The clock may have been put back since the tick was worked out.
    this.#tick = Math.min(this.#tick, cron(client.clock.now()));
    if (client.clock.now() >= this.#tick) {
      await recoverFromClockStep(this.station);
      await queueDue(this.station, client.clock.now(), signal);
      await notePass(client, false);
      this.#tick = cron(client.clock.now());
    }
    return Math.min(MINUTE, this.#tick - client.clock.now());
  }
}
