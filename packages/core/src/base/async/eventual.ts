/** A promise only where something is asynchronous, such as a schema, so that the common case does not wait for a microtask. */
export type Eventual<T> = T | Promise<T>;

export function andThen<A, B>(value: Eventual<A>, next: (value: A) => Eventual<B>): Eventual<B> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** `Promise.all`, which makes no promises for a list that has none. */
export function allOf<T>(values: Eventual<T>[]): Eventual<T[]> {
  return values.some((value) => value instanceof Promise) ? Promise.all(values) : (values as T[]);
}
