/**
 * The promise of a wait, which knows whether anything still awaits it. A wait that is begun early and awaited later suspends its
 * run only then. One that has lost a `Promise.race` is set aside, so that it takes no message which nobody would see.
 */

import { callSitesOf } from '../../base/caller.ts';

/** The members of one call of `Promise.race`. */
interface Race {
  isOver: boolean;
}

/** What the waits of one run share. */
export class AwaitTracker {
  /** How many of its waits have not settled. It takes two to race, so with fewer no stack is looked at. */
  unsettled = 0;
  #race: Race | undefined;

  constructor(readonly onAwaited: () => void) {}

  /** `Promise.race` reads `then` of its members one after another, with no wait being made in between. */
  raceOf(reader: () => unknown): Race | undefined {
    if (
      this.unsettled < 2 ||
      !callSitesOf(reader, 2).some((site) => site.getFunctionName() === 'race' && !site.getFileName())
    )
      return undefined;
    if (!this.#race) void Promise.resolve().then(() => this.endRace());
    this.#race ??= { isOver: false };
    return this.#race;
  }

  endRace(): void {
    this.#race = undefined;
  }
}

const NATIVE_THEN = Promise.prototype.then;

export class Awaitable<T> extends Promise<T> {
  #tracker: AwaitTracker | undefined;
  /** Set on the promise by which a race follows one of its members. */
  #race: Race | undefined;
  /** The promises that were made from it, by an `await` too. */
  readonly #followers: Awaitable<unknown>[] = [];

  /** It may reject before it is awaited, which must not end the process. */
  static following<T>(result: Promise<T>, tracker: AwaitTracker): Awaitable<T> {
    const awaitable = new Awaitable<T>((resolve, reject) => result.then(resolve, reject));
    const settle = (): void => void tracker.unsettled--;
    NATIVE_THEN.call(awaitable, settle, settle);
    awaitable.#tracker = tracker;
    tracker.unsettled++;
    tracker.endRace();
    return awaitable;
  }

  static {
    const readThen = function (this: Awaitable<unknown>): Promise<unknown>['then'] {
      const race = this.#tracker?.raceOf(readThen);
      return (onFulfilled, onRejected) => this.#follow(race, onFulfilled, onRejected) as never;
    };
    // Only a getter is called while `Promise.race` is on the stack.
    Object.defineProperty(Awaitable.prototype, 'then', { get: readThen });
  }

  get isAwaited(): boolean {
    return this.#followers.length > 0;
  }

  /** Whether all that awaits it is a race that is over. */
  get hasLost(): boolean {
    return !!this.#race?.isOver || (this.isAwaited && this.#followers.every((follower) => follower.hasLost));
  }

  #follow(race: Race | undefined, ...handlers: Parameters<Promise<T>['then']>): Promise<unknown> {
    const follower = NATIVE_THEN.apply(this, handlers as never) as Awaitable<unknown>;
    follower.#tracker = this.#tracker;
    follower.#race = race;
    this.#followers.push(follower);
    const end = (): unknown => race && Object.assign(race, { isOver: true });
    if (race) NATIVE_THEN.call(this, end, end);
    this.#tracker?.onAwaited();
    return follower;
  }
}
