import type { Eventual } from '../../../base/async/eventual.ts';
import { OperantError } from '../../../base/errors.ts';
import { checkName } from '../../../base/input/checks.ts';
import { decode } from '../../../base/values/codec.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import type { JournalEntry } from '../journal/entry.ts';
import { keyOf } from '../journal/entry.ts';
import type { EventDetails, JournalEvent, TaskType } from '../journal/events.ts';
import { orderOf, prefixOfOnFailure } from '../journal/events.ts';
import type { Added, Journal, RowChange } from '../journal/journal.ts';
import type { ErrorClass } from '../journal/stored-errors.ts';
import { decodeStepError, encodeStepError } from '../journal/stored-errors.ts';
import { Awaitable } from './awaitable.ts';
import type { Replay } from './replay.ts';
import type { Request } from './request.ts';
import { titleOf } from './request.ts';
import type { Scope } from './scope.ts';
import { scopeOf } from './scope.ts';

/** Stands on the promise of each task, by which `this.race` finds its members. */
const TASK = Symbol('task');

export function taskOf(promise: unknown): Task | undefined {
  return promise instanceof Awaitable ? Reflect.get(promise, TASK) : undefined;
}

let freshErrors = 0;

/** What steps, sleeps, receives, calls and patches have in common: how each is answered, and how it writes to the journal. */
export abstract class Task implements Request {
  readonly name: string;
  readonly key: string;
  readonly promise: Awaitable<unknown>;
  readonly outer: Scope | undefined;
  readonly run: RunHandle;
  readonly journal: Journal;
  /** Set once it is settled: its place among the requests of its replay that are. */
  settledIn: number | undefined;
  /** Set once it has lost `this.race`, and cannot be awaited again. */
  isClosed = false;
  /** Called just before its promise settles. */
  readonly listeners: (() => void)[] = [];
  /** The classes that its errors keep in a replay. */
  protected errorClasses: readonly ErrorClass[] = [];
  readonly #follows: number;
  readonly #resolve: (value: unknown) => void;
  readonly #reject: (error: unknown) => void;

  abstract readonly isWork: boolean;
  abstract begin(): Eventual<void>;

  constructor(
    readonly replay: Replay,
    readonly type: TaskType,
    ownName: string,
    readonly number: number | undefined = undefined,
  ) {
    const { run, journal, purpose } = replay;
    checkName(`The name of a ${type}`, ownName);
    this.run = run;
    this.journal = journal;
    this.name = purpose === 'onFailure' ? prefixOfOnFailure(run.row) + ownName : ownName;
    this.key = keyOf(type, this.name, number);
    this.outer = outerStepOf(run, type);
    this.#follows = replay.newestGiven;
    ({ promise: this.promise, resolve: this.#resolve, reject: this.#reject } = Awaitable.create(replay.onAwaited));
    Reflect.set(this.promise, TASK, this);
  }

  get entry(): JournalEntry | undefined {
    return this.journal.history.entries.get(this.key);
  }

  get isSettled(): boolean {
    return this.settledIn !== undefined;
  }

  get isUnfinished(): boolean {
    return !this.isSettled && !this.isClosed;
  }

  get isWanted(): boolean {
    return !this.isClosed && !this.promise.hasLost;
  }

  /** Hands the request to the replay, and gives its promise. */
  ask(): Promise<unknown> {
    this.replay.ask(this);
    return this.promise;
  }

  match(): Eventual<void> {
    const { replay, entry } = this;
    if (entry?.isWaived || entry?.isUnplaced)
      this.journal.addWithNext({ name: this.name, details: { ...this.#identity, ...this.matchedAs() } });
    const error = replay.errors.takeStored(this);
    const answer = entry?.answer ?? (replay.isInert ? entry?.undoneAnswer : undefined);
    if (error) this.answerWith(error, () => this.#throwStored(error));
    else if (answer) this.answerFrom(answer);
    else replay.hold(this);
  }

  reject(error: unknown): void {
    this.#settle();
    this.#reject(error);
  }

  refuse(error: unknown): void {
    this.reject(error);
  }

  /** Settles it with no turn of the replay, and with nothing stored. */
  protected resolveWith(result: Promise<unknown>): void {
    this.#settle();
    this.#resolve(result);
  }

  /** Called when it has lost `this.race`. A wait needs nothing: it is set aside until it is awaited again. */
  close(): void {}

  protected onErrorGiven(): void {}

  protected matchedAs(): Extract<EventDetails, { kind: 'matched' }> {
    return { kind: 'matched' };
  }

  /** What the request resolves to, or throws, for these events. Default: the value of the first. */
  protected async resultOf([event]: readonly JournalEvent[]): Promise<unknown> {
    return decode(await this.journal.read(event as JournalEvent));
  }

  protected answerFrom(events: readonly JournalEvent[]): void {
    this.answerWith(events.at(-1) as JournalEvent, () => this.resultOf(events));
  }

  /** Has the replay settle the request with what `result` gives, in the place of this event among the answers. */
  protected answerWith(event: JournalEvent, result: () => Promise<unknown>): void {
    this.answerAt(orderOf(event), event.index, result);
  }

  protected answerAt(order: number, index: number, result: () => Promise<unknown>): void {
    const give = async (): Promise<void> => {
      const settle = await result().then(
        (value) => () => this.#resolve(value),
        (error: unknown) => () => this.#reject(error),
      );
      if (this.replay.isLeft || this.replay.mismatch) return;
      this.#settle();
      settle();
    };
    this.replay.answer({ order, index, give });
  }

  /** Gives `run()` an error that is stored only if `run()` goes on from it. It comes after the events so far, once `stored` has resolved. */
  protected answerWithError(error: unknown, startedAt: number, stored?: Promise<void>, text?: string): void {
    const { replay, run } = this;
    const [before, at] = [this.journal.history.events.length, run.store.clock.now()];
    const encode = (): string => text ?? encodeStepError(error, this.errorClasses);
    this.answerAt(before - 0.5, freshErrors++, async () => {
      await stored;
      if (!this.isClosed) replay.errors.addFresh({ request: this, error, encode, startedAt, at, before });
      this.onErrorGiven();
      if (!this.promise.isAwaited) run.logger.warn(`Nothing awaits ${titleOf(this)}, which threw.`, error);
      throw error;
    });
  }

  /** Adds an event about this task. */
  protected note(details: EventDetails, value?: string, change?: RowChange): Added {
    return this.journal.add({ name: this.name, value, details: { ...this.#identity, ...details } }, change);
  }

  /** For the event that begins work: the member `follows`. */
  protected get follows(): number | undefined {
    return this.#follows < this.journal.history.newestAnswer ? this.#follows : undefined;
  }

  /** For a step or a call that has lost a race. */
  protected refuseFurtherUse(): void {
    this.isClosed = true;
    const message = `${titleOf(this)} has lost a race and was closed, so it cannot be awaited again.`;
    if (!this.isSettled) this.#reject(new OperantError('INVALID_CLASS', `T${message.slice(1)}`));
  }

  protected decodeError(text: string): unknown {
    const { error, lostClass } = decodeStepError(text, this.errorClasses);
    if (lostClass !== undefined && this.type === 'step')
      this.replay.unmet.lostClass = { name: lostClass, request: this };
    return error;
  }

  get #identity(): Pick<EventDetails, 'of' | 'number' | 'within'> {
    return { of: this.type === 'step' ? undefined : this.type, number: this.number, within: this.outer?.step };
  }

  async #throwStored(event: JournalEvent): Promise<never> {
    const error = this.decodeError(await this.journal.read(event));
    this.onErrorGiven();
    this.replay.errors.markFinal(error, 'stored');
    throw error;
  }

  #settle(): void {
    if (this.isSettled) return;
    this.settledIn = this.replay.turn;
    this.replay.names.onSettled(this);
    for (const listener of this.listeners.splice(0)) listener();
  }
}

/** Only a step can be asked for within a step, and nothing within an undo. */
function outerStepOf(run: RunHandle, type: TaskType): Scope | undefined {
  const scope = scopeOf(run);
  if (!scope || scope.kind === 'onFailure') return undefined;
  const method = type === 'patch' ? 'patched' : type;
  if (scope.kind === 'undo') {
    const message = `An undo cannot call this.${method}(), since it is stored and retried as a whole. For more work, use this.app.dispatch().`;
    throw new OperantError('INVALID_CLASS', message);
  }
  if (type === 'step') return scope;
  const message = `${method}() is called within a step, which is stored as a whole and cannot be suspended. Call it between two steps.`;
  return run.fail(new OperantError('INVALID_CLASS', message));
}
