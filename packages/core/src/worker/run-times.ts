import { LONG_RUN_MS } from './give-back.ts';

/** How long each class takes to run here, as a moving average. */
export class RunTimes {
  readonly #byName = new Map<string, { runs: number; mean: number }>();

  note(name: string, ms: number): void {
    const time = this.#byName.get(name);
    if (!time) this.#byName.set(name, { runs: 1, mean: ms });
    else time.mean += (ms - time.mean) / Math.min(++time.runs, 200);
  }

  of(name: string): number | undefined {
    return this.#byName.get(name)?.mean;
  }

  /** The classes whose runs are too long to be worth packing into one job. */
  get slow(): string[] {
    return [...this.#byName].filter(([, { mean }]) => mean > LONG_RUN_MS).map(([name]) => name);
  }
}
