import type { ExecutionContext } from '../execution/context.ts';
import { PASS } from '../jobs/last-pass.ts';
import { followDeploy } from '../limits/timers.ts';
import { UNORDERED } from '../ports/store.ts';
import { putEntry } from '../ports/writes.ts';

/** The first Operator writes this entry, and nothing changes it. So its token stands for the store's contents. */
const IDENTITY = { kind: PASS, key: 'first', at: UNORDERED, data: null };

/** Makes what is stored agree with the classes: at the start, and again if the store has been emptied, as by a flush or a restart with no persistence. */
export class StoreWatch {
  #identity: string | undefined;

  constructor(
    private readonly context: ExecutionContext,
    private readonly timerKinds: readonly string[],
  ) {}

  /** It does nothing at other times, so that an old Operator that keeps running does not undo a deploy. */
  async check(): Promise<void> {
    const { store, features, limiter, registry, logger } = this.context;
    const entry = await store.entry(IDENTITY.kind, IDENTITY.key);
    if (!entry) return store.commit([putEntry(IDENTITY, undefined)]).then(() => this.check());
    if (entry.token === this.#identity) return;
    if (this.#identity !== undefined) {
      const message =
        "The store has been emptied, so its operations, pauses, changed limits and the schedules of repeat() are gone. The classes' own schedules are stored again.";
      logger.error({}, message);
    }
    const hasTimers = (await store.nextDue(this.timerKinds)).timers.some((at) => at < Infinity);
    await features.onOperatorStart(hasTimers);
    await followDeploy(store, limiter, registry);
    this.#identity = entry.token;
  }
}
