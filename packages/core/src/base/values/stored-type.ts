import type { Thrown } from './thrown.ts';

/** What a stored value can hold exactly, apart from containers. */
type Exact =
  | string
  | number
  | bigint
  | boolean
  | null
  | undefined
  // biome-ignore lint/suspicious/noConfusingVoidType: a function that returns nothing has this result.
  | void
  | Date
  | RegExp
  | URL
  | URLSearchParams
  | ArrayBuffer
  | ArrayBufferView;

type Method = (...args: never[]) => unknown;

/** What a result of type `T` is once it has been stored. It says in types what `result.ts` does. */
export type Stored<T> = unknown extends T
  ? T
  : T extends Exact
    ? T
    : T extends Method
      ? undefined
      : T extends readonly (infer Item)[]
        ? StoredList<T, Item>
        : T extends Map<infer Key, infer Value>
          ? Map<Stored<Key>, Stored<Value>>
          : T extends ReadonlyMap<infer Key, infer Value>
            ? ReadonlyMap<Stored<Key>, Stored<Value>>
            : T extends Set<infer Item>
              ? Set<Stored<Item>>
              : T extends ReadonlySet<infer Item>
                ? ReadonlySet<Stored<Item>>
                : StoredObject<T>;

/** A plain list is not mapped, which would never end for a recursive type such as JSON. */
type StoredList<T, Item> = Item[] extends T
  ? T extends unknown[]
    ? Stored<Item>[]
    : readonly Stored<Item>[]
  : { [Index in keyof T]: Stored<T[Index]> };

type StoredObject<T> = [T, 'stack'] extends [Error, keyof T]
  ? Thrown
  : T extends { toJSON(): infer Json }
    ? Stored<Json>
    : {
        [Key in keyof T as Key extends symbol
          ? never
          : 0 extends 1 & T[Key]
            ? Key
            : [T[Key]] extends [never]
              ? Key
              : T[Key] extends Method
                ? never
                : Key]: Stored<T[Key]>;
      };
