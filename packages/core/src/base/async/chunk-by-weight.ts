/** Cuts a list into chunks that each end once the weights of their items add up to 1. */
export function* chunkByWeight<T>(items: readonly T[], weigh: (item: T) => number): Generator<T[]> {
  for (let [start, end] = [0, 0]; start < items.length; start = end) {
    for (let weight = 0; weight < 1 && end < items.length; ) weight += weigh(items[end++] as T);
    yield items.slice(start, end);
  }
}
