/**
 * The promise of a step or a wait, which knows whether anything still awaits it. A `receive` takes a message only while
 * something does, and a wait that is begun early suspends its run only once it is awaited.
 *
 * It rests on two facts of the language. `await` and the combinators read a promise's `constructor`. And `Promise.race`,
 * `any` and `all` give all their members the same built-in function to settle the result with, which works only once.
 */

type Handler = ((value: never) => unknown) | null | undefined;

/** One use of a promise: an `await`, a `then`, or a race. */
export interface Follower {
  /** Whether it would ignore an answer. */
  readonly hasLost: boolean;
}

const AWAIT: Follower = { hasLost: false };
const NATIVE_THEN = Promise.prototype.then;

/** The handlers that a member has called. */
const called = new WeakSet<object>();
let isFollowing = false;

function isBuiltIn(handler: Handler): handler is NonNullable<Handler> {
  return !!handler && handler.name === '' && Function.prototype.toString.call(handler).includes('[native code]');
}

export class Awaitable<T> extends Promise<T> {
  readonly #followers: Follower[] = [];
  #onFollowed: (() => void) | undefined;

  /** It may reject before it is awaited, which must not end the process. */
  static create<T>(
    onFollowed: () => void,
  ): { promise: Awaitable<T> } & Record<'resolve' | 'reject', (value: T) => void> {
    let resolve!: (value: T) => void;
    let reject!: (error: unknown) => void;
    const promise = new Awaitable<T>((fulfil, fail) => {
      resolve = fulfil;
      reject = fail;
    });
    promise.#onFollowed = onFollowed;
    promise.observe(undefined, () => {});
    return { promise, resolve, reject };
  }

  static {
    Object.defineProperty(Awaitable.prototype, 'constructor', {
      get(this: Awaitable<unknown>): PromiseConstructor {
        if (!isFollowing && #followers in this) this.follow(AWAIT);
        // With this answer, `await` and the combinators take the promise as it is, and do not wrap it.
        return Promise;
      },
    });
  }

  get isAwaited(): boolean {
    return this.#followers.length > 0;
  }

  /** Whether all that awaited it has gone on without it. */
  get hasLost(): boolean {
    return this.isAwaited && this.#followers.every(({ hasLost }) => hasLost);
  }

  follow(follower: Follower): void {
    this.#followers.push(follower);
    this.#onFollowed?.();
  }

  /** `then`, for Operant's own use. It does not count as awaiting. */
  observe(onFulfilled: Handler, onRejected: Handler): Promise<unknown> {
    isFollowing = true;
    try {
      return NATIVE_THEN.call(this, onFulfilled as never, onRejected as never);
    } finally {
      isFollowing = false;
    }
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise.
  override then<A = T, B = never>(
    onFulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    onRejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const shared = ([onFulfilled, onRejected] as Handler[]).filter(isBuiltIn);
    const noting = (handler: Handler): Handler =>
      handler && shared.includes(handler) ? (value: never): unknown => called.add(handler) && handler(value) : handler;
    const result = this.observe(noting(onFulfilled), noting(onRejected)) as Promise<A | B>;
    const next = new Awaitable<A | B>((resolve, reject) => result.then(resolve, reject));
    next.#onFollowed = this.#onFollowed;
    // A combinator has just read `constructor`, which was no `await`.
    if (shared.length > 0 && this.#followers.at(-1) === AWAIT) this.#followers.pop();
    this.follow({
      get hasLost(): boolean {
        return next.hasLost || shared.some((handler) => called.has(handler));
      },
    });
    return next;
  }
}
