/**
 * A job whose sender has a free slot for it need not travel. To the protocol, memory is one more transport that may lose
 * jobs: the job has its entry, by which recovery finds it if this process dies.
 */

import { sumBy } from 'es-toolkit';
import { performance } from '../base/async/node-timers.ts';
import type { Policy } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import type { Delivery, Job } from '../ports/transport.ts';

/** Above this share of busy time, the process leaves its jobs to the transport, so that other workers get them. */
const BUSY = 0.5;
const BUSY_SPAN_MS = 100;

/** What a sender needs of a started worker in its own process. */
export interface LocalWorker {
  readonly concurrency: number;
  serves(queue: string): boolean;
  /** How many slots would take a job of the queue at once: those that are free, while nothing older waits in the transport. */
  slotsToOffer(queue: string): number;
  /** Returns false if no slot takes it at once. */
  offer(delivery: Delivery): boolean;
  readonly leaseId: string;
  /** For a call that may claim a row under that lease, and then gives it to `start`. Until it is over, such a claim is not taken for a stray one. */
  whileClaiming<T>(call: Promise<T>): Promise<T>;
  /** Returns false if no slot takes the row at once. */
  start(claimed: Row): boolean;
  /** How many operations of a class are worth running under one permit. */
  permitSize(name: string): number;
}

/** The workers that have been started in one app. */
export class LocalWorkers {
  readonly all = new Set<LocalWorker>();
  #measured = performance.eventLoopUtilization();
  #measuredAt = performance.now();
  #isBusy = false;

  serve(queue: string): boolean {
    return [...this.all].some((worker) => worker.serves(queue));
  }

  slotsToOffer(queue: string): number {
    return sumBy([...this.all], (worker) => worker.slotsToOffer(queue));
  }

  /** 1 if no worker here has run the class. */
  permitSize(name: string): number {
    return Math.max(1, ...[...this.all].map((worker) => worker.permitSize(name)));
  }

  /** A worker that would start an operation of each of the policies that it is given with, at once. */
  idleFor(policies: readonly Policy[], allSlots: number): { worker: LocalWorker; policies: Policy[] } | undefined {
    if (policies.length === 0 || (this.#ownSlots < allSlots && this.#isLoopBusy())) return undefined;
    for (const worker of this.all) {
      const own = policies.filter(({ queue }) => worker.slotsToOffer(queue) > 0);
      if (own.length > 0) return { worker, policies: own };
    }
    return undefined;
  }

  /** Gives the first jobs to free slots, and returns the others. `allSlots` are those of all live workers, which are left their share. */
  handOver(jobs: readonly JobToSend[], allSlots: number): Job[] {
    const ownSlots = this.#ownSlots;
    const isOnly = ownSlots >= allSlots;
    let left = isOnly ? jobs.length : this.#isLoopBusy() ? 0 : Math.ceil((jobs.length * ownSlots) / allSlots);
    const others: Job[] = [];
    const passedOver = new Set<string>();
    for (const { job, rows } of jobs) {
      // A job must not overtake an earlier one of its queue that goes by the transport.
      if (left > 0 && !passedOver.has(job.queue) && this.#offer({ job, rows, ack: async () => {} })) left--;
      else {
        others.push(job);
        passedOver.add(job.queue);
      }
    }
    return others;
  }

  get #ownSlots(): number {
    return sumBy([...this.all], ({ concurrency }) => concurrency);
  }

  #offer(delivery: Delivery): boolean {
    for (const worker of this.all) if (worker.offer(delivery)) return true;
    return false;
  }

  #isLoopBusy(): boolean {
    if (performance.now() - this.#measuredAt < BUSY_SPAN_MS) return this.#isBusy;
    const earlier = this.#measured;
    [this.#measured, this.#measuredAt] = [performance.eventLoopUtilization(), performance.now()];
    this.#isBusy = performance.eventLoopUtilization(this.#measured, earlier).utilization > BUSY;
    return this.#isBusy;
  }
}

/** A job whose hooks have been called. `rows` are its members as they are stored, if the sender still has them. */
export interface JobToSend {
  readonly job: Job;
  readonly rows: readonly Row[] | undefined;
}
