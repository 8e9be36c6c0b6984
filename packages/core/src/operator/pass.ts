import { recoverLapsedClaims } from '../claims/entries.ts';
import { injectorOf } from '../injection/injector.ts';
import { notePass } from '../leases/last-pass.ts';
import { limiterOf } from '../limits/limiter.ts';
import { recoverFromClockStep } from '../recovery/clock-step.ts';
import { recoverLapsedLeases } from '../recovery/lapsed-leases.ts';
import { recoverLostJobs } from '../recovery/lost-jobs.ts';
import type { Host } from '../running/context.ts';
import { hasHook } from '../running/hook.ts';
import type { Runtime } from '../runtime.ts';
import { CALL_TIMEOUT_MS } from '../store/faults.ts';
import { within } from '../time/waiting.ts';
import type { Transport } from '../transport/contract.ts';
import { ringAlarms } from './alarms.ts';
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
  const queueing = new Queueing(host, transport);
  if (runtime.registry.all.some(({ recurrence }) => recurrence)) await queueing.applyDeploy();
  return { ...host, transport, queueing };
}

/** Queues everything that is due by `until`, and what the alarms up to then make due. */
export async function queueDue(station: Station, until: number, signal?: AbortSignal): Promise<QueueingCounts> {
  const { queueing, client, runtime } = station;
  const counts = { queued: 0, refused: 0 };
  while (!signal?.aborted) {
    if (client.clock.stale) await client.clock.sync();
    const page = await queueing.page(until);
    counts.queued += page.queued;
    counts.refused += page.refused;
    const rang = (page.alarm ?? Infinity) <= until && (await ringAlarms(station, until));
    if (page.found || rang) continue;
    await Promise.all([queueing.outbox.flush(), within(CALL_TIMEOUT_MS, limiterOf(runtime).settled())]);
    if (!page.blocked) break;
  }
  return counts;
}

/** All of an Operator's work, once. Due work goes first, since recovery may have to sit out a grace. */
export async function passOnce(station: Station): Promise<PassResult> {
  const { client, transport } = station;
  await recoverFromClockStep(station);
  const until = await client.store.now();
  const counts = await queueDue(station, until);
  const recovered =
    (await recoverLostJobs(station, transport)) +
    (await recoverLapsedClaims(station.runtime, client)) +
    (await recoverLapsedLeases(station));
  const pruned = await prune(client);
  // Recovery makes work due, and pruning leaves chores.
  const again = recovered + pruned > 0 ? await queueDue(station, until) : { queued: 0, refused: 0 };
  await notePass(client, true);
  return {
    queued: counts.queued + again.queued,
    refused: counts.refused + again.refused,
    recovered,
    pruned,
  };
}
