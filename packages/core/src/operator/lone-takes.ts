/**
 * At an everyday rate most takes find one operation. If this process has a free slot, the take claims it too, which spares
 * a job and a call. The store knows none of the rules, so it is told the policies for which that is safe.
 */

import { briefRetries } from '../commit/retries.ts';
import type { ExecutionContext } from '../execution/context.ts';
import type { LocalWorker } from '../jobs/hand-over.ts';
import { refuse } from '../model/end.ts';
import { unqueue } from '../model/moves.ts';
import type { Policy } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { NONE } from '../model/row.ts';
import { asNeverQueued, beforeFirstClaim, isSameRun } from '../model/transitions.ts';
import type { DuePage, DueQuery } from '../ports/store.ts';
import type { Hooks } from './hooks.ts';

const MOST_POLICIES = 16;

export class LoneTakes {
  /** Of the operations that were lately found alone, the latest last. */
  #policies: readonly Policy[] = NONE;

  constructor(
    private readonly context: ExecutionContext,
    private readonly hooks: Hooks,
  ) {}

  /** For a row that a take has found alone, and that was sent as it was. */
  learn({ policy }: Row): void {
    // A crash in the hook would count as one in the run, which must not fail the operation.
    if (policy.onInterrupt !== 'retry' || this.#policies.includes(policy)) return;
    // A class that runs in threads is claimed only once one is free.
    if (!this.context.registry.classFor(policy)?.threadFile)
      this.#policies = [...this.#policies, policy].slice(-MOST_POLICIES);
  }

  /** `Store.takeDue`. A row that it claims has been dealt with when this resolves. */
  take(query: DueQuery, allSlots: number): Promise<DuePage> {
    const { store, localWorkers } = this.context;
    const idle = localWorkers.idleFor(this.#policies, allSlots);
    if (!idle) return store.driver.takeDue(query);
    const { worker, policies } = idle;
    const takeAndStart = async (): Promise<DuePage> => {
      const page = await store.driver.takeDue({ ...query, claim: { lease: worker.leaseId, policies } });
      if (!page.claimed) return page;
      const { id, text } = page.claimed;
      const [packed] = await store.driver.readPacked([id], 'bare', [text]);
      if (packed) await this.#start(worker, store.driver.unpack(id, packed), page.now);
      return page;
    };
    return worker.whileClaiming(takeAndStart());
  }

  /** The features and the hook see the row as queued. If they refuse it, or no slot is free any more, the claim leaves no trace. */
  async #start(worker: LocalWorker, claimed: Row, now: number): Promise<void> {
    const { store, registry, features, events } = this.context;
    const queued = beforeFirstClaim(claimed);
    const hasSlot = worker.slotsToOffer(claimed.policy.queue) > 0;
    const ofFeature = features.refuseStart(queued, now);
    const refusal = ofFeature ?? (hasSlot ? (await this.hooks.call([queued], { hooksMs: 0 }))[0] : undefined);
    if (hasSlot && !refusal) {
      events.emit('queued', queued);
      if (worker.start(claimed)) return;
    }
    const unclaim = (row: Row): Row => {
      const next = refusal
        ? refuse(row, refusal, store.clock.now(), now, registry.mayHaveOnFailure(row.policy))
        : unqueue(row);
      return refusal && !ofFeature ? next : asNeverQueued(next);
    };
    const written = await store.update(
      claimed,
      (row) => (isSameRun(row, claimed) ? unclaim(beforeFirstClaim(row)) : undefined),
      briefRetries(),
    );
    if (written && refusal) events.ended(written, refusal);
  }
}
