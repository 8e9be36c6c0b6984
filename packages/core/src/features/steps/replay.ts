/**
 * One call of `run()` over a journal. `run()` asks for steps and waits, and each is answered from an event. The answers
 * are given one at a time, in the order of their events, and the user's code gets as far as it can after each. So branches
 * that run side by side see the same order in every attempt, and a `Promise.race` has the same winner.
 */

import { setImmediate } from '../../base/async/node-timers.ts';
import { invalid, OperantError, show } from '../../base/errors.ts';
import { checkName } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import { decode } from '../../base/values/codec.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import type { JournalEvent } from './events.ts';
import { kindOf, roundOf } from './events.ts';
import { isWithin } from './frames.ts';
import type { Journal } from './journal.ts';
import { Setbacks } from './setbacks.ts';

export interface Answer {
  /** That of its event. */
  readonly index: number;
  /** Gives the value for the user's code, or throws the error. */
  result(): unknown;
}

/** What `run()` is called for: to do the work, to find the undos of its steps, or not at all, because `onFailure` is. */
export type Purpose = 'work' | 'undo' | 'onFailure';

/** The index of an answer that is given only after all others. */
export const LAST = Number.MAX_VALUE;

interface Delivery {
  readonly index: number;
  give(): Promise<void>;
}

/** Stands for an answer that this attempt will not get. The code that awaits it is left behind, so no `catch` or `finally` runs. */
export function never<T>(): Promise<T> {
  return new Promise(() => {});
}

export class Replay {
  /** How many answers have been given. */
  answers = 0;
  /** Set once `run()` awaits something that a replay for undos cannot answer. */
  isStuck = false;
  readonly setbacks: Setbacks;
  /** Called whenever there is no answer to give just now, and the user's code has got as far as it can. */
  readonly idleListeners: (() => void)[] = [];
  /** Called if the user's code goes on after the attempt was suspended. */
  readonly lateListeners: (() => void)[] = [];
  readonly #names = new Map<string, Set<string>>();
  /** The last is given first. */
  readonly #deliveries: Delivery[] = [];
  #isSorted = true;
  #working = 0;
  #isGiving = false;
  #isStopped = false;

  constructor(
    readonly run: RunHandle,
    readonly journal: Journal,
    readonly purpose: Purpose,
  ) {
    this.setbacks = new Setbacks(run, journal, (event) => this.#hasReached(event));
  }

  /** Whether answers are being given, after which the user's code may ask for more. */
  get isGiving(): boolean {
    return this.#isGiving;
  }

  /** Whether a step or a write is under way. */
  get isWorking(): boolean {
    return this.#working > 0;
  }

  /** Whether nothing new may begin. */
  get isOver(): boolean {
    return !this.run.isRunning || this.run.verdict !== undefined;
  }

  get isSuspended(): boolean {
    return this.run.verdict?.kind === 'postponed' && this.run.verdict.wait !== undefined;
  }

  /**
   * Checks the name of a step or a wait, and gives the name that its events have. `key` is what must not be used twice.
   * Each final failure has the steps of `onFailure` done anew.
   */
  useName(kind: 'step' | 'sleep' | 'receive' | 'call', name: string, key: string = name): string {
    checkName(`The name of a ${kind}`, name);
    if (this.#isStopped) {
      const message = `An undo cannot call this.${kind}(), since it is stored and retried as a whole. For more work, use this.app.dispatch().`;
      throw new OperantError('INVALID_CLASS', message);
    }
    const used = this.#names.get(kind) ?? new Set();
    this.#names.set(kind, used);
    if (used.has(key))
      this.run.fail(
        invalid(`The name of a ${kind}`, name, `another ${kind} has it already. In a loop, add the index to the name.`),
      );
    if (used.add(key).size > LIMITS.steps) {
      const message = `An operation can have ${LIMITS.steps} ${kind}s. Dispatch the rest of its work as another operation.`;
      this.run.fail(new OperantError('LIMIT_EXCEEDED', message));
    }
    return this.purpose === 'onFailure' ? `onFailure ${roundOf(this.run.row) + 1}: ${name}` : name;
  }

  /**
   * For a step or wait that a replay for undos finds no answer to. If the run was suspended at a wait that the replay has not
   * come to yet, this one was added by a deploy, and `result` is given in its place when nothing else is left to give.
   */
  passOverIfNew(result?: unknown): Answer | undefined {
    const furthest = this.journal.events.findLast((event) =>
      ['step', 'sleep', 'receive', 'call'].includes(kindOf(event)),
    );
    if (!furthest || kindOf(furthest) === 'step') return undefined;
    return this.#hasReached(furthest) ? undefined : { index: LAST, result: () => result };
  }

  /** A step that threw may be begun again. */
  freeName(name: string): void {
    this.#names.get('step')?.delete(name);
  }

  /** Throws if nothing new may begin. */
  checkNotOver(name: string): void {
    if (!this.isOver) return;
    throw (
      this.run.signal.reason ??
      new OperantError('INTERRUPTED', `${show(name)} was not begun, because its attempt is over.`)
    );
  }

  /** Does the work behind a call from the user's code. The attempt is not suspended meanwhile. */
  async work<T>(work: () => Promise<T>): Promise<T> {
    if (this.isSuspended) this.#onLate();
    if (this.isSuspended || (this.#isStopped && !isWithin('operantCleanup'))) return never();
    this.#working++;
    try {
      return await work();
    } finally {
      this.#working--;
      this.wake();
    }
  }

  /** Settles with the answer when its turn has come. With none, it never does. */
  give(answer: Answer | undefined): Promise<unknown> {
    if (!answer) return never();
    return new Promise((resolve, reject) => {
      this.#deliveries.push({ index: answer.index, give: () => (async () => answer.result())().then(resolve, reject) });
      this.#isSorted = false;
      this.wake();
    });
  }

  /** The answer that is an event's value. */
  answerOf(event: JournalEvent): Answer {
    return { index: event.index, result: async () => decode(await this.journal.read(event)) };
  }

  /** Called when `run()` has returned or thrown. */
  onSettled(thrown?: { readonly error: unknown }): void {
    if (this.isSuspended) this.#onLate();
    else if (thrown && this.purpose !== 'undo') this.setbacks.onThrown(thrown.error, this.#isGiving);
  }

  /** Gives no more answers, and leaves `run()` where it stands. It is for a replay that has found its undos. */
  stop(): void {
    this.#isStopped = true;
  }

  /** Has the idle listeners called once the user's code has got as far as it can. */
  wake(): void {
    if (!this.#isGiving) void this.#giveInOrder();
  }

  /** Whether `run()` has asked for the step or wait that has this event. */
  #hasReached(event: JournalEvent): boolean {
    const { name, details } = event;
    return !!this.#names.get(kindOf(event))?.has('number' in details ? `${details.number} ${name}` : name);
  }

  async #giveInOrder(): Promise<void> {
    this.#isGiving = true;
    for (;;) {
      await this.#afterMicrotasks();
      this.setbacks.hasFreshError = false;
      if (!this.#isSorted) this.#deliveries.sort((a, b) => b.index - a.index);
      this.#isSorted = true;
      const next = this.#isStopped ? undefined : this.#deliveries.pop();
      if (!next) break;
      this.answers++;
      await next.give();
    }
    this.#isGiving = false;
    for (const listener of this.idleListeners) listener();
  }

  /** A tick that is queued from a microtask runs after all the others. A test's fake timers may have stopped ticks. */
  async #afterMicrotasks(): Promise<void> {
    await undefined;
    await new Promise<void>((resolve) =>
      this.run.store.driver.isInMemory ? setImmediate(resolve) : process.nextTick(resolve),
    );
  }

  #onLate(): void {
    for (const listener of this.lateListeners.splice(0)) listener();
  }
}
