import { performance } from '../base/async/node-timers.ts';
import type { Logger } from '../base/logger.ts';
import { formatDuration, MINUTE } from '../base/time/duration.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { isCrontabAlive, lastPass } from '../jobs/last-pass.ts';
import { liveLeases } from '../jobs/processes.ts';
import { earliestUnqueued } from '../jobs/row-pages.ts';

const CHECK_MS = 1500;
const REPEAT_MS = 5 * MINUTE;

/** Forgetting to start the Operator is the first mistake that people make, and nothing else would tell them. */
export class OperatorWatch {
  #nextAt = performance.now() + CHECK_MS;

  constructor(
    private readonly store: StoreGateway,
    private readonly logger: Logger,
  ) {}

  async check(): Promise<void> {
    if (performance.now() < this.#nextAt) return;
    this.#nextAt = performance.now() + CHECK_MS;
    const { store, logger } = this;
    const { next, now } = await earliestUnqueued(store);
    if (next === null || next > now) return;
    if ([...(await liveLeases(store)).values()].some((lease) => lease.role === 'operator')) return;
    if (isCrontabAlive(await lastPass(store), now)) return;
    this.#nextAt = performance.now() + REPEAT_MS;
    const message = `Work has been due for ${formatDuration(now - next)} and no Operator is running, so it is not being queued. Start one: operant operator`;
    logger.warn({}, message);
  }
}
