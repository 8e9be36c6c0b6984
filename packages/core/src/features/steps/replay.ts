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
import { describeThrown } from '../../base/values/thrown.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import type { JournalEvent } from './events.ts';
import { roundOf } from './events.ts';
import type { Journal } from './journal.ts';

export interface Answer {
  /** That of its event. */
  readonly index: number;
  /** Gives the value for the user's code, or throws the error. */
  result(): unknown;
}

/** What `run()` is called for: to do the work, to find the undos of its steps, or not at all, because `onFailure` is. */
export type Purpose = 'work' | 'undo' | 'onFailure';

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
  given = 0;
  /** Set once `run()` has asked for something that a replay for undos cannot answer. */
  isBlocked = false;
  /** Called whenever there is no answer to give just now, and the user's code has got as far as it can. */
  readonly idleListeners: (() => void)[] = [];
  /** Called if the user's code goes on after the attempt was suspended. */
  readonly lateListeners: (() => void)[] = [];
  /** By error, what to do if `run()` lets it through. */
  readonly #onEscape = new Map<unknown, () => void>();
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
  ) {}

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

  hasUsed(kind: string, key: string): boolean {
    return this.#names.get(kind)?.has(key) ?? false;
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
    if (this.isSuspended) {
      this.#onLate();
      return never();
    }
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
    this.isBlocked ||= !answer;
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

  /** Every replay would throw this error again, so if it leaves `run()`, a retry must start without its event. */
  forgetOnEscape<Thrown>(error: Thrown, { name, index }: JournalEvent): Thrown {
    const forget = (): Promise<unknown> => this.journal.add({ name, details: { kind: 'forgotten', index } });
    this.#onEscape.set(error, () => this.run.holdEnding(forget()));
    return error;
  }

  /** For an error that no retry can change. */
  failOnEscape(error: Error): Error {
    this.#onEscape.set(error, () => {
      this.run.verdict ??= { kind: 'failed', error: describeThrown(error) };
    });
    return error;
  }

  /** Called when `run()` has returned or thrown. */
  onSettled(thrown?: { readonly error: unknown }): void {
    if (this.isSuspended) this.#onLate();
    const seen = new Set<unknown>();
    for (
      let error = this.isSuspended ? undefined : thrown?.error;
      error !== undefined && !seen.has(error);
      error = (error as Error | null)?.cause
    ) {
      seen.add(error);
      this.#onEscape.get(error)?.();
    }
  }

  /** Gives no more answers. It is for a replay that has found its undos. */
  stop(): void {
    this.#isStopped = true;
  }

  /** Gives the answers that `stop` held back. The code after them can begin no step or wait. */
  async giveTheRest(): Promise<void> {
    for (const delivery of this.#deliveries.splice(0)) await delivery.give();
    await this.#afterMicrotasks();
  }

  /** Has the idle listeners called once the user's code has got as far as it can. */
  wake(): void {
    if (!this.#isGiving) void this.#giveInOrder();
  }

  async #giveInOrder(): Promise<void> {
    this.#isGiving = true;
    for (;;) {
      await this.#afterMicrotasks();
      if (!this.#isSorted) this.#deliveries.sort((a, b) => b.index - a.index);
      this.#isSorted = true;
      const next = this.#isStopped ? undefined : this.#deliveries.pop();
      if (!next) break;
      this.given++;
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
