import { inRuns } from './batcher.ts';

const DUE_CHARACTERS = 8_000_000;

/** Bounds the payloads that a scan for due work reads. Each lane gets an equal share, and at least one row. */
export function withinBudget<T>(lanes: readonly (readonly T[])[], lengthOf: (row: T) => number): T[] {
  const share = DUE_CHARACTERS / lanes.length;
  return ([] as T[]).concat(...lanes.map((lane) => inRuns(lane, (row) => lengthOf(row) / share).next().value ?? []));
}
