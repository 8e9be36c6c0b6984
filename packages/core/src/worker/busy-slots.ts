import { sumBy } from 'es-toolkit';
import { performance } from '../base/async/node-timers.ts';
import type { Job } from '../ports/transport.ts';
import { SlotTurnover } from './give-back.ts';

export interface BusySlot {
  /** How many operations of its job have not been started. */
  readonly left: number;
  onTick(now: number): void;
}

/** The slots of a worker that hold a job. */
export class BusySlots {
  readonly turnover = new SlotTurnover();
  /** How many operations each slot would have left if all shared alike, as of the last tick. */
  fairShare = 0;
  readonly #slots = new Set<BusySlot>();

  constructor(private readonly concurrency: number) {}

  get size(): number {
    return this.#slots.size;
  }

  add(slot: BusySlot, job: Pick<Job, 'queue' | 'priority'>): void {
    this.#slots.add(slot);
    this.turnover.took(job);
  }

  delete(slot: BusySlot): void {
    this.#slots.delete(slot);
    this.turnover.madeRoom(performance.now());
  }

  onTick(now: number): void {
    this.fairShare = sumBy([...this.#slots], (slot) => slot.left) / this.concurrency;
    for (const slot of this.#slots) slot.onTick(now);
  }
}
