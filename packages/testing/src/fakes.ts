import {
  type BatchItem,
  BatchOperation,
  definitionOf,
  invalid,
  Operation,
  type OperationClass,
  standIn,
} from '@operant/core';

/** What a fake returns in the place of `run()`: a result, an Error to fail with, or a function of the payload. */
export type Fake = ((payload: never) => unknown) | NonNullable<unknown> | null | undefined;

/** Pairs of a class and its fake, as a list or a Map. */
export type Fakes = Iterable<readonly [Class: OperationClass, fake: Fake]>;

/** A class that is faked need not be among the operations. */
export function withFakes(operations: readonly OperationClass[], fakes: Fakes = []): OperationClass[] {
  const pairs = typeof fakes?.[Symbol.iterator] === 'function' ? [...fakes] : undefined;
  if (!pairs?.every((pair) => Array.isArray(pair) && typeof pair[0] === 'function'))
    throw invalid('fakes', fakes, "must be pairs of a class and its result, such as [[PrintLabel, 'label-1']].");
  const byClass = new Map(pairs);
  return [
    ...operations.filter((Class) => !byClass.has(Class)),
    ...[...byClass].map(([Class, fake]) => fakeOf(Class, fake)),
  ];
}

/** It has the options of the class and none of its code, so none of its services need exist. */
function fakeOf(Class: OperationClass, fake: Fake): OperationClass {
  const resultFor = (payload: unknown): unknown => (typeof fake === 'function' ? fake(payload as never) : fake);
  class FakeOperation extends Operation<unknown> {
    run(): unknown {
      return fake instanceof Error ? this.fail(fake) : resultFor(this.payload);
    }
  }
  class FakeBatch extends BatchOperation<unknown> {
    async run(items: BatchItem<unknown>[]): Promise<void> {
      for (const item of items) {
        if (fake instanceof Error) item.fail(fake);
        else item.finish(await resultFor(item.payload));
      }
    }
  }
  return standIn(definitionOf(Class).policy.batch ? FakeBatch : FakeOperation, Class);
}
