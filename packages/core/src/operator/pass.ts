import { recoverLapsedClaims } from '../claims/entries.ts';
import { injectorOf } from '../injection/injector.ts';
import { recoverLapsedLeases } from '../recovery/lapsed-leases.ts';
import { recoverLostJobs } from '../recovery/lost-jobs.ts';
import type { Host } from '../running/context.ts';
import { hasHook } from '../running/hook.ts';
import type { Runtime } from '../runtime.ts';
import type { Transport } from '../transport/contract.ts';
import { notePass } from './last-pass.ts';
import { prune } from './prune.ts';
import { Queueing, type QueueingCounts } from './queueing.ts';

/** What one pass did, in operations. */
export interface PassResult extends QueueingCounts {
  /** Taken back from dead processes and lost jobs. */
  recovered: number;
  pruned: number;
}

/** An Operator's connections and memory. */
export interface Station extends Host {
  readonly transport: Transport;
  readonly queueing: Queueing;
}

export async function openStation(runtime: Runtime): Promise<Station> {
  const injector = await injectorOf(runtime);
  for (const definition of runtime.registry.all.filter(hasHook)) injector.builderOf(definition);
  const host = { runtime, injector, client: await runtime.client() };
  const transport = await runtime.transport();
  return { ...host, transport, queueing: new Queueing(host, transport) };
}

/** Queues everything that is due by `until`. */
export async function queueDue(
  { queueing, client }: Station,
  until: number,
  signal?: AbortSignal,
): Promise<QueueingCounts> {
  const counts = { queued: 0, refused: 0 };
  while (!signal?.aborted) {
    if (client.clock.stale) await client.clock.sync();
    const page = await queueing.page(until);
    counts.queued += page.queued;
    counts.refused += page.refused;
    if (page.found) continue;
    await queueing.outbox.flush();
    if (!page.blocked) break;
  }
  return counts;
}

/** All of an Operator's work, once. Due work goes first, since recovery may have to sit out a grace. */
export async function passOnce(station: Station): Promise<PassResult> {
  const { client, transport } = station;
  const until = await client.store.now();
  const counts = await queueDue(station, until);
  const recovered =
    (await recoverLostJobs(station, transport)) +
    (await recoverLapsedClaims(station.runtime, client)) +
    (await recoverLapsedLeases(station));
  const again = recovered > 0 ? await queueDue(station, until) : { queued: 0, refused: 0 };
  const pruned = await prune(client);
  await notePass(client, true);
  return {
    queued: counts.queued + again.queued,
    refused: counts.refused + again.refused,
    recovered,
    pruned,
  };
}
