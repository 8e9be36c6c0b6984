import { hostname } from 'node:os';
import type { Runtime } from '../runtime.ts';
import { newId } from '../state/ids.ts';
import type { StoreClient } from '../store/client.ts';
import { deleteEntry, putEntry } from '../store/writes.ts';
import { Loop } from '../time/loop.ts';
import { within } from '../time/waiting.ts';

/** The entry's time is when the lease lapses. */
export const LEASE = 'lease';

export type Presence =
  | { readonly role: 'operator'; readonly cron: string | null }
  | { readonly role: 'foreground' }
  | {
      readonly role: 'worker';
      readonly queues: readonly string[];
      readonly concurrency: number;
      /** Classes whose runs are too long to be worth packing. */
      readonly slow: readonly string[];
    };

export type LeaseData = Presence & { readonly host: string; readonly pid: number; readonly startedAt: number };

const RELEASE_MS = 400;

export function beatInterval(lease: number): number {
  return lease / 4;
}

/** Goes straight to the store, so that it never waits behind other writes. Only this process writes its lease, so it is not locked. */
export async function renewLease(client: StoreClient, id: string, length: number, data: LeaseData): Promise<void> {
  await client.store.commit([[putEntry({ kind: LEASE, key: id, at: client.clock.now() + length, data }, 'any')]]);
}

/** The leases that have not lapsed, by id. */
export async function liveLeases(client: StoreClient): Promise<Map<string, LeaseData>> {
  const leases = await client.all<LeaseData>(LEASE);
  const now = client.clock.now();
  return new Map(leases.filter((lease) => lease.at > now).map((lease) => [lease.key, lease.data]));
}

/** A renewable proof that this process is alive. */
export class Lease {
  readonly id: string;
  readonly #startedAt: number;
  #loop: Loop | undefined;

  private constructor(
    private readonly client: StoreClient,
    private readonly length: number,
    private readonly presence: () => Presence,
  ) {
    this.#startedAt = client.clock.now();
    this.id = newId(this.#startedAt);
  }

  /** Resolves once the store has the lease. Nothing may be claimed before that. */
  static async take(runtime: Runtime, client: StoreClient, presence: () => Presence): Promise<Lease> {
    const lease = new Lease(client, runtime.settings.lease, presence);
    const startIn = await lease.#renew();
    lease.#loop = new Loop('renew the lease', runtime.logger, () => lease.#renew(), { unref: true, startIn });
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
    const remove = (): Promise<boolean> => this.client.commit([deleteEntry({ kind: LEASE, key: this.id }, 'any')]);
    await within(RELEASE_MS, stopped.then(remove));
  }

  async #renew(): Promise<number> {
    await this.client.clock.sync();
    await renewLease(this.client, this.id, this.length, this.data);
    return beatInterval(this.length);
  }
}
