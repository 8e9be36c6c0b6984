import { DDSketch } from '@datadog/sketches-js';

/** In milliseconds. Each is null if nothing was measured. */
export interface Percentiles {
  readonly p50: number | null;
  readonly p95: number | null;
  readonly p99: number | null;
}

/** It decides what the stored keys stand for, and so is part of the stored formats. */
const RELATIVE_ACCURACY = 0.02;
/** Shorter times count as this, which bounds the number of keys. It is shown as 0. */
const SHORTEST_MS = 0.01;

/** A distribution of times that can be stored and merged. Its text is the first key, and then the count of each key from there on. */
export class Sketch {
  readonly #sketch = new DDSketch({ relativeAccuracy: RELATIVE_ACCURACY });

  get count(): number {
    return this.#sketch.count;
  }

  add(ms: number): void {
    this.#sketch.accept(Math.max(ms, SHORTEST_MS));
  }

  merge(text: string): void {
    const [first, ...counts] = text.split(',');
    for (const [index, count] of counts.entries())
      if (count) this.#sketch.store.add(Number(first) + index, Number(count));
    this.#sketch.count = this.#sketch.store.count;
  }

  toString(): string {
    const { bins, offset, minKey, maxKey } = this.#sketch.store;
    if (this.count === 0) return '';
    return [minKey, ...bins.slice(minKey - offset, maxKey - offset + 1).map((count) => count || '')].join();
  }

  percentiles(): Percentiles {
    return { p50: this.#at(0.5), p95: this.#at(0.95), p99: this.#at(0.99) };
  }

  /** By the nearest rank, so that the p99 of a few runs is the slowest. The library would round the rank down. */
  #at(share: number): number | null {
    if (this.count === 0) return null;
    const ms = this.#sketch.getValueAtQuantile(Math.min(1, (Math.ceil(share * this.count) - 0.5) / (this.count - 1)));
    return ms < SHORTEST_MS * (1 + RELATIVE_ACCURACY) ? 0 : Number(ms.toPrecision(3));
  }
}
