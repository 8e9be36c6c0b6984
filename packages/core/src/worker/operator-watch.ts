import { lastPass, RECENT_PASS_MS } from '../leases/last-pass.ts';
import { liveLeases } from '../leases/lease.ts';
import type { Host } from '../running/context.ts';
import { formatDuration, MINUTE } from '../time/duration.ts';

const CHECK_MS = 1500;
const REPEAT_MS = 5 * MINUTE;

/** Forgetting to start the Operator is the first mistake that people make, and nothing else would tell them. */
export class OperatorWatch {
  #nextAt = performance.now() + CHECK_MS;

  constructor(private readonly host: Host) {}

  async check(): Promise<void> {
    if (performance.now() < this.#nextAt) return;
    this.#nextAt = performance.now() + CHECK_MS;
    const { client, runtime } = this.host;
    const { next, now } = await client.store.due({ until: -1, limit: 1, skipLanes: [] });
    if (next === null || next > now) return;
    if ([...(await liveLeases(client)).values()].some((lease) => lease.role === 'operator')) return;
    const pass = await lastPass(client);
    if (pass?.data.once && now - pass.at < RECENT_PASS_MS) return;
    this.#nextAt = performance.now() + REPEAT_MS;
    const message = `Work has been due for ${formatDuration(now - next)} and no Operator is running, so it is not being queued. Start one: operant operator`;
    runtime.logger.warn({}, message);
  }
}
