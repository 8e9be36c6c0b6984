/**
 * Drizzle's `tx` goes on working after its transaction has ended, in whichever one its connection is in by then, and nothing
 * on it shows that. So once a `tx` has been seen, Drizzle's two `transaction` methods are wrapped to note each end.
 */

interface Transacting {
  transaction(work: (tx: object) => unknown, ...rest: unknown[]): unknown;
}

const [ended, wrapped] = [new WeakSet<object>(), new WeakSet<object>()];

export function hasEndedInDrizzle(tx: Transacting & { readonly session: Transacting }): boolean {
  for (const beginner of [tx.session, tx]) noteEnds(Object.getPrototypeOf(beginner));
  return ended.has(tx);
}

function noteEnds(prototype: Transacting): void {
  if (wrapped.has(prototype)) return;
  wrapped.add(prototype);
  const { transaction } = prototype;
  prototype.transaction = function (work, ...rest): unknown {
    const noting = async (tx: object): Promise<unknown> => {
      try {
        return await work(tx);
      } finally {
        ended.add(tx);
      }
    };
    return transaction.call(this, noting, ...rest);
  };
}
