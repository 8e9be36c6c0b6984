/**
 * One call of `run()` over a journal. `run()` makes requests, and one loop does everything in answer to them, one thing in
 * each turn. Between turns the user's code gets as far as it can. In order of precedence, a turn:
 *
 *   1. matches new requests with the journal;
 *   2. gives one answer, in the order of the events, so that branches and races come out the same in every replay;
 *   3. begins waits, and ends those that are over;
 *   4. begins steps and calls.
 *
 * A request that the journal does not know is held until the replay has met the whole journal. When no turn has anything
 * to do, the replay is quiet, and `suspender.ts` decides whether the attempt ends.
 */

import { remove } from 'es-toolkit';
import type { Eventual } from '../../../base/async/eventual.ts';
import { allOf } from '../../../base/async/eventual.ts';
import { setImmediate } from '../../../base/async/node-timers.ts';
import { Pending } from '../../../base/async/pending.ts';
import { OperantError, show } from '../../../base/errors.ts';
import { describeThrown } from '../../../base/values/thrown.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import type { Ending } from '../../../model/endings.ts';
import { withFeatureState } from '../../../model/transitions.ts';
import type { JournalEntry } from '../journal/entry.ts';
import { prefixOfOnFailure } from '../journal/events.ts';
import type { Journal } from '../journal/journal.ts';
import { GivenErrors } from './errors.ts';
import { Names } from './names.ts';
import type { Request, Undoable } from './request.ts';
import { titleOf } from './request.ts';
import type { Scope } from './scope.ts';
import { GO_ON, waitingForCode } from './suspend.ts';
import { Suspender } from './suspender.ts';
import type { Divergence } from './unmet.ts';
import { Unmet } from './unmet.ts';
import { UnsettledSteps } from './unsettled.ts';
import { Waits } from './waits.ts';

/** What the replay is for: `run()`'s work, that of `onFailure`, finding undos, or checking the code against the journal. */
export type Purpose = 'work' | 'onFailure' | 'undo' | 'check';

export interface Answer {
  readonly order: number;
  /** Decides between answers of the same order. */
  readonly index: number;
  /** Settles the request. */
  give(): Eventual<void>;
}

export class Replay {
  readonly names: Names;
  readonly errors: GivenErrors;
  readonly suspender: Suspender = new Suspender(this);
  readonly waits = new Waits();
  /** The undos that `run()` has come to. */
  readonly undoables = new Map<JournalEntry, Undoable>();
  /** The losers of races that are being closed. The run does not end before they are. */
  readonly closing = new Pending();
  readonly unsettled = new UnsettledSteps();
  /** A replay for undos or for a check begins nothing. */
  readonly isInert: boolean;
  /** Counts the turns, and so tells whether two requests were made with no answer in between. */
  turn = 0;
  /** How many answers have been given. */
  answers = 0;
  /** The highest order of the answers that have been given. */
  newestGiven = -1;
  /** One of these is set once `run()` has settled. */
  hasReturned = false;
  hasThrown = false;
  /** Set in an inert replay that has met a request which differs from its entry. */
  mismatch: Divergence | undefined;
  /** Takes the place of the suspender. */
  onQuiet: (() => void) | undefined;
  /** While this gives true, no further answer is given. */
  mustStop: (() => boolean) | undefined;

  #unmet: Unmet | undefined;
  readonly #asked: Request[] = [];
  readonly #held: Request[] = [];
  /** The last is given first. */
  readonly #answers: Answer[] = [];
  #isSorted = true;
  #storingErrors: Promise<unknown> | undefined;
  #isTurning = false;
  #mustTurn = false;
  /** Set once `run()` is left where it stands: for good, or by a suspension that late code can still shorten. */
  #left: 'stopped' | 'suspended' | undefined;

  constructor(
    readonly run: RunHandle,
    readonly journal: Journal,
    readonly purpose: Purpose,
  ) {
    this.names = new Names(run);
    this.errors = new GivenErrors(run, journal);
    this.isInert = purpose === 'undo' || purpose === 'check';
  }

  /** The journal must have been loaded. */
  get unmet(): Unmet {
    if (this.#unmet) return this.#unmet;
    const { history } = this.journal;
    const prefix = this.purpose === 'onFailure' && prefixOfOnFailure(this.run.row);
    const all = prefix
      ? [...history.entries.values()].filter(({ name }) => name.startsWith(prefix))
      : history.entriesOfRun;
    this.#unmet = new Unmet(all);
    return this.#unmet;
  }

  /** Whether nothing new may begin. */
  get isOver(): boolean {
    return !this.run.isRunning || this.run.verdict !== undefined;
  }

  get isLeft(): boolean {
    return this.#left !== undefined;
  }

  /** Whether `run()` has had every answer so far, and has asked for nothing since the last turn. */
  get isCaughtUp(): boolean {
    return this.#answers.length + this.#asked.length === 0 && !this.isOver;
  }

  get isQuiet(): boolean {
    return !this.#isTurning && this.journal.isLoaded;
  }

  /** The oldest request that is held, and that `run()` awaits. */
  get blockedAt(): Request | undefined {
    return this.#held.find(({ isWanted, promise }) => isWanted && promise.isAwaited);
  }

  /** Whether it is held up by something that a retry by hand does again, whose outcome decides how `run()` goes on. */
  get isRedoing(): boolean {
    return this.#held.some(({ entry }) => entry?.formerAnswer);
  }

  /** Takes a request of the user's code. */
  ask(request: Request): void {
    if (this.isLeft && !request.outer) this.onLateCode();
    else if (this.isOver || this.isLeft) this.#refuse(request);
    else this.#accept(request);
  }

  #refuse(request: Request): void {
    const { verdict, logger } = this.run;
    if (verdict && !this.isInert && !request.outer)
      logger.warn(
        `It did not begin ${titleOf(request)}, because run() had ended its attempt, as by fail() or cancel(). Use an undo.`,
      );
    request.refuse(this.whyOver(request.name));
  }

  #accept(request: Request): void {
    this.names.use(request);
    this.unsettled.onRequest(request);
    const storing = this.isInert || request.type === 'patch' ? undefined : this.errors.store(request.outer);
    if (storing) this.#storingErrors = this.track(storing);
    this.#asked.push(request);
    this.suspender.onRequest();
    this.wake();
  }

  /** Has `begin` of the request called when its turn has come. */
  hold(request: Request): void {
    this.#held.push(request);
    this.wake();
  }

  answer(answer: Answer): void {
    this.#answers.push(answer);
    this.#isSorted = this.#answers.length === 1;
    this.wake();
  }

  /** The attempt is not suspended while this work is under way. */
  track<T>(work: Promise<T>): Promise<T> {
    return this.suspender.track(work);
  }

  /** Called when the user's code has begun to await a request. */
  readonly onAwaited = (): void => {
    this.suspender.onAwaited();
    this.wake();
  };

  whyOver(name: string): unknown {
    return (
      this.run.signal.reason ??
      new OperantError('INTERRUPTED', `${show(name)} was not begun, because its attempt is over.`)
    );
  }

  /** Ends the attempt. The code that awaits an answer is left behind, so no `catch` or `finally` runs. */
  leave(ending: Ending): void {
    if (this.isOver) return;
    this.#left = ending.kind === 'postponed' && ending.wait ? 'suspended' : 'stopped';
    this.run.suspend(ending);
  }

  /** Fails the operation, with no retry. */
  fail(error: Error): void {
    if (!this.isOver) this.run.cause ??= error;
    this.leave({ kind: 'failed', error: describeThrown(error) });
  }

  /** For an error of work that `run()` does not await. It outweighs a `continueWith`, which would drop that work. */
  failTry(error: unknown): void {
    const { run } = this;
    this.#left ??= 'stopped';
    if (run.verdict === GO_ON) run.verdict = undefined;
    if (run.isRunning) run.suspend(run.threw(error));
  }

  /** For a step that threw, and may be tried again: the steps within it are then asked for again. */
  forgetWithin(scope: Scope): void {
    for (const request of this.names.requests.filter(({ outer }) => outer === scope)) this.names.free(request);
    this.errors.resetWithin(scope);
  }

  diverge(divergence: Divergence): void {
    if (this.isInert) this.mismatch ??= divergence;
    else if (!this.isOver) this.leave(waitingForCode(this.run, divergence));
  }

  /** Gives no more answers, and leaves the attempt going. With `isSuspended`, code that goes on later has the operation resumed. */
  stop(isSuspended = false): void {
    this.#left = isSuspended ? 'suspended' : 'stopped';
  }

  untilQuiet(): Promise<void> {
    return new Promise((resolve) => {
      this.onQuiet = resolve;
      this.wake();
    });
  }

  /** Called if the user's code goes on after it was left behind. */
  onLateCode(): void {
    if (this.#left === 'suspended') this.suspender.onLateCode();
    this.#left = 'stopped';
  }

  wake(): void {
    this.#mustTurn = true;
    if (!this.#isTurning) void this.#takeTurns();
  }

  async #takeTurns(): Promise<void> {
    this.#isTurning = true;
    this.suspender.stopTimer();
    try {
      if (!this.journal.isLoaded) await this.journal.load();
      if (this.suspender.settling) await this.suspender.settling;
      for (let hasMoved = true; hasMoved || this.#mustTurn; ) {
        await this.#afterMicrotasks();
        this.#mustTurn = false;
        const moved = this.#takeTurn();
        hasMoved = moved instanceof Promise ? await moved : moved;
      }
    } catch (error) {
      for (const request of [...this.#asked.splice(0), ...this.#held.splice(0)]) request.reject(error);
      this.waits.rejectAll(error);
    }
    this.#isTurning = false;
    if (this.onQuiet) this.onQuiet();
    else if (!this.isOver && !this.isLeft && !this.hasReturned) this.suspender.onQuiet();
  }

  /** Gives whether it did anything. */
  #takeTurn(): Eventual<boolean> {
    if (this.isLeft) return false;
    this.turn++;
    // Once `run()` has settled, a rejection could only reach a promise that nothing handles, which ends the process.
    if (this.isOver)
      for (const request of [...this.#asked.splice(0), ...this.#held.splice(0)])
        if (request.outer || (!this.hasReturned && !this.hasThrown)) request.refuse(this.whyOver(request.name));
    const matching = allOf(this.#asked.splice(0).map((request) => this.#match(request)));
    if (matching instanceof Promise) return matching.then(() => true);
    if (this.mismatch || this.mustStop?.()) return false;
    if (this.#answers.length > 0) return this.#giveNext();
    if (this.isOver) return false;
    const patch = this.#held.findIndex(({ type }) => type === 'patch');
    if (patch >= 0) return Promise.resolve(this.#held.splice(patch, 1)[0]?.begin()).then(() => true);
    return !this.isInert && this.#held.length + Number(!this.waits.isEmpty) > 0 && this.#begin();
  }

  #match(request: Request): Eventual<void> {
    const { unmet } = this;
    if (request.entry) unmet.meet(request.entry);
    return request.match();
  }

  async #giveNext(): Promise<boolean> {
    if (!this.#isSorted) this.#answers.sort((a, b) => b.order - a.order || b.index - a.index);
    this.#isSorted = true;
    const answer = this.#answers.pop() as Answer;
    this.newestGiven = Math.max(this.newestGiven, answer.order);
    this.answers++;
    this.unmet.lostClass = undefined;
    await answer.give();
    this.suspender.onAnswer();
    return true;
  }

  async #begin(): Promise<boolean> {
    const { run } = this;
    const hasMetAll = this.unmet.required.size === 0;
    if (hasMetAll && run.row.features?.diverged)
      await run.update((row) => withFeatureState(row, { diverged: undefined }));
    const mayBegin = (request: Request): boolean =>
      request.isWanted && (hasMetAll || !!(request.entry ?? request.outer));

    if (!this.hasReturned) {
      const waits = remove(this.#held, (request) => !request.isWork && mayBegin(request));
      if (waits.length > 0) await allOf(waits.map((request) => request.begin()));
      const now = Math.max(run.store.clock.now(), run.row.startedAt ?? 0);
      if (!this.waits.isEmpty && (await this.waits.endWhatIsOver(now))) return true;
    }
    if (this.#storingErrors) await this.#storingErrors;
    this.#storingErrors = undefined;
    if (!this.isCaughtUp) return !this.isOver;
    const isPutOff = ({ type, outer }: Request): boolean =>
      run.isStopping && type === 'step' && !outer && !this.hasReturned;
    for (const request of remove(this.#held, (own) => own.isWork && mayBegin(own) && !isPutOff(own))) request.begin();
    return false;
  }

  /** A tick that is queued from a microtask runs after all the others. A test's fake timers may have stopped ticks. */
  async #afterMicrotasks(): Promise<void> {
    await undefined;
    await new Promise<void>((resolve) =>
      this.run.store.driver.isInMemory ? setImmediate(resolve) : process.nextTick(resolve),
    );
  }
}
