import { performance } from '../base/async/node-timers.ts';
import type { Logger } from '../base/logger.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { lacksClass } from '../definition/registry.ts';
import { type LeaseData, liveLeases } from '../jobs/processes.ts';
import type { Row } from '../model/row.ts';

const LEAST_DEFER_MS = 1000;
const MOST_DEFER_MS = 30_000;
const DEFER_MS_FOR_EACH = 10;
const MEMORY_MS = 10_000;
/** After it has offered a job to another worker, this one takes none from that queue for this long. */
const STAND_BACK_MS = 30;
/** A job that has come back this often has found the other workers busy. */
const MOST_OFFERS = 3;
const LEASES_FRESH_MS = 1000;

/** Gets the jobs of classes that this worker lacks, as in a rolling deploy, to a worker that has them. */
export class UnknownClasses {
  /** By name, when a job of the class was last seen. */
  readonly #seen = new Map<string, number>();
  readonly #standingBackUntil = new Map<string, number>();
  /** By the first operation of a job, how often it was offered. It is cleared whenever the leases are read. */
  readonly #offers = new Map<string, number>();
  #leases: { readonly at: number; readonly read: Promise<Map<string, LeaseData>> } | undefined;
  #recent = 0;
  #deferredAt = 0;

  constructor(
    private readonly store: StoreGateway,
    private readonly logger: Logger,
  ) {}

  /** For the worker's lease. */
  get names(): string[] {
    return [...this.#seen].flatMap(([name, at]) => (performance.now() - at < 2 * MOST_DEFER_MS ? name : []));
  }

  isStandingBack(queue: string): boolean {
    return this.#standingBackUntil.size > 0 && performance.now() < (this.#standingBackUntil.get(queue) ?? 0);
  }

  /** Resolves to the delay with which the job that begins with this row is to be given back, or to undefined for none. */
  async delayFor({ id, policy }: Row, lease: { readonly id: string; refresh(): void }): Promise<number | undefined> {
    const { name, queue } = policy;
    if (!this.#seen.has(name)) this.logger.warn({ operation: name }, lacksClass('worker', policy));
    const isNews = !this.names.includes(name);
    this.#seen.set(name, performance.now());
    if (isNews) lease.refresh();
    const mayHaveIt = ([other, data]: [string, LeaseData]): boolean =>
      other !== lease.id && data.role === 'worker' && data.queues.includes(queue) && !data.lacks?.includes(name);
    const hasTaker = [...(await this.#readLeases())].some(mayHaveIt);
    const offers = this.#offers.get(id) ?? 0;
    if (!hasTaker || offers === MOST_OFFERS) return this.#growingDelay();
    this.#offers.set(id, offers + 1);
    this.#standingBackUntil.set(queue, performance.now() + STAND_BACK_MS);
    return undefined;
  }

  #readLeases(): Promise<Map<string, LeaseData>> {
    if (!this.#leases || performance.now() - this.#leases.at > LEASES_FRESH_MS) {
      this.#leases = { at: performance.now(), read: liveLeases(this.store).catch(() => new Map()) };
      this.#offers.clear();
    }
    return this.#leases.read;
  }

  /** The delay grows with the number of such jobs lately seen. Otherwise giving them back would take all the worker's time. */
  #growingDelay(): number {
    const now = performance.now();
    this.#recent = this.#recent * Math.exp((this.#deferredAt - now) / MEMORY_MS) + 1;
    this.#deferredAt = now;
    return Math.min(Math.round(LEAST_DEFER_MS + this.#recent * DEFER_MS_FOR_EACH), MOST_DEFER_MS);
  }
}
