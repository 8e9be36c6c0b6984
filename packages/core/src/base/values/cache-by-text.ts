const MOST_CACHED = 2000;

/** Gives the same value for the same text. The cache is emptied when it is full, since users choose how many texts there are. */
export function cacheByText<T extends object>(make: (text: string) => T): (text: string) => T {
  const values = new Map<string, T>();
  return (text) => {
    let value = values.get(text);
    if (value === undefined) {
      if (values.size === MOST_CACHED) values.clear();
      // `text` may be a slice that would keep a whole reply in memory.
      const fresh = Buffer.from(text).toString();
      value = make(fresh);
      values.set(fresh, value);
    }
    return value;
  };
}
