/** A promise only where something is asynchronous, such as a schema, so that the common case costs no turn. */
export type Eventual<T> = T | Promise<T>;

export function andThen<A, B>(value: Eventual<A>, next: (value: A) => Eventual<B>): Eventual<B> {
  return value instanceof Promise ? value.then(next) : next(value);
}
