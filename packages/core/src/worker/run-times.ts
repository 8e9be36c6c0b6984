import { clamp } from 'es-toolkit';
import { MOST_IN_A_JOB } from '../ports/job-entry.ts';
import { LONG_RUN_MS } from './give-back.ts';

/** How long each class takes to run here, as a moving average. */
export class RunTimes {
  /** `streak` counts the latest runs that did not stop their ordered group. */
  readonly #byName = new Map<string, { runs: number; mean: number; streak: number }>();

  note(name: string, ms: number, stopsGroup: boolean): void {
    let time = this.#byName.get(name);
    if (!time) {
      time = { runs: 0, mean: 0, streak: 0 };
      this.#byName.set(name, time);
    }
    time.mean += (ms - time.mean) / Math.min(++time.runs, 200);
    time.streak = stopsGroup ? 0 : time.streak + 1;
  }

  /**
   * How many operations of a class one permit should cover: as many as are likely to run before the slot must give up the rest,
   * either because they take long or because one stops its group.
   */
  permitSize(name: string): number {
    const time = this.#byName.get(name);
    return time ? clamp(Math.min(Math.floor(LONG_RUN_MS / time.mean), time.streak), 1, MOST_IN_A_JOB) : 1;
  }

  of(name: string): number | undefined {
    return this.#byName.get(name)?.mean;
  }

  /** The classes whose runs are too long to be worth packing into one job. */
  get slow(): string[] {
    return [...this.#byName].filter(([, { mean }]) => mean > LONG_RUN_MS).map(([name]) => name);
  }
}
