import type { StoreGateway } from '../commit/gateway.ts';
import type { Registry } from '../definition/registry.ts';

/** The kind of entry that tells of a live Operator or worker. The entry's time is when the lease lapses. */
export const LEASE = 'lease';

/** What a process tells the others about itself. */
export type Presence =
  | { readonly role: 'operator'; readonly cron: string | null }
  /** A process that runs operations for `dispatchNow` or `runNow`. */
  | { readonly role: 'foreground' }
  | {
      readonly role: 'worker';
      readonly queues: readonly string[];
      readonly servesAll?: boolean;
      readonly concurrency: number;
      /** Classes whose runs are too long to be worth packing. */
      readonly slow: readonly string[];
      /** The classes that have an `onFailure` in its code. */
      readonly withOnFailure?: readonly string[];
      /** The classes whose operations it has lately had to leave to other workers. */
      readonly lacks?: readonly string[];
      readonly hasBatches?: boolean;
    };

export type LeaseData = Presence & { readonly host: string; readonly pid: number; readonly startedAt: number };

/** The leases that have not lapsed, by id. */
export async function liveLeases(store: StoreGateway): Promise<Map<string, LeaseData>> {
  const leases = await store.all<LeaseData>(LEASE);
  const now = store.clock.now();
  return new Map(leases.filter((lease) => lease.at > now).map((lease) => [lease.key, lease.data]));
}

/** In a rolling deploy, a worker's class can have an `onFailure` that the class in this process lacks. */
export function learnFromWorkers(registry: Registry, leases: Iterable<LeaseData | undefined>): void {
  for (const lease of leases)
    if (lease?.role === 'worker')
      for (const name of lease.withOnFailure ?? []) registry.withOnFailureElsewhere.add(name);
}
