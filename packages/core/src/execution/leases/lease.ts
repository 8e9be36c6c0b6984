import { hostname } from 'node:os';
import { Loop } from '../../base/async/loop.ts';
import { within } from '../../base/async/waiting.ts';
import type { Logger } from '../../base/logger.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { LEASE, type LeaseData, type Presence } from '../../jobs/processes.ts';
import { newId } from '../../model/ids.ts';
import { deleteEntry, putEntry } from '../../ports/writes.ts';

const RELEASE_MS = 400;

export function beatInterval(leaseMs: number): number {
  return leaseMs / 4;
}

/** Goes straight to the store, so that it never waits behind other writes. Only this process writes its lease, so it is not locked. */
export async function renewLease(store: StoreGateway, id: string, length: number, data: LeaseData): Promise<void> {
  await store.driver.commit([[putEntry({ kind: LEASE, key: id, at: store.clock.now() + length, data }, 'any')]]);
}

/** A renewable proof that this process is alive. */
export class Lease {
  readonly id: string;
  readonly #startedAt: number;
  #loop: Loop | undefined;

  private constructor(
    private readonly store: StoreGateway,
    private readonly length: number,
    private readonly presence: () => Presence,
  ) {
    this.#startedAt = store.clock.now();
    this.id = newId(this.#startedAt);
  }

  /** Resolves once the store has the lease. Nothing may be claimed before that. */
  static async take(
    { store, logger, leaseMs }: { store: StoreGateway; logger: Logger; leaseMs: number },
    presence: () => Presence,
  ): Promise<Lease> {
    const lease = new Lease(store, leaseMs, presence);
    const startIn = await lease.#renew();
    lease.#loop = new Loop('renew the lease', logger, () => lease.#renew(), { unref: true, startIn });
    return lease;
  }

  get data(): LeaseData {
    return { ...this.presence(), host: hostname(), pid: process.pid, startedAt: this.#startedAt };
  }

  /** Publishes a change of presence now, and not at the next beat. */
  refresh(): void {
    this.#loop?.wake();
  }

  /** If the store cannot be told, the lease lapses by itself. */
  async release(): Promise<void> {
    const stopped = this.#loop?.stop() ?? Promise.resolve();
    const remove = (): Promise<boolean> => this.store.commit([deleteEntry({ kind: LEASE, key: this.id }, 'any')]);
    await within(RELEASE_MS, stopped.then(remove));
  }

  async #renew(): Promise<number> {
    await this.store.clock.sync();
    await renewLease(this.store, this.id, this.length, this.data);
    return beatInterval(this.length);
  }
}
