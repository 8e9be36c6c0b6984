import { OperantError, show } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { HOUR } from '../../../base/time/duration.ts';
import { decode } from '../../../base/values/codec.ts';
import { encodeResult } from '../../../base/values/result.ts';
import { clip } from '../../../base/values/text.ts';
import { describeThrown } from '../../../base/values/thrown.ts';
import { Verdict } from '../../../execution/operation-context.ts';
import { backoffAfter } from '../../../model/backoff.ts';
import { revise } from '../../../model/next-row.ts';
import type { Row } from '../../../model/row.ts';
import type { JournalEntry } from '../journal/entry.ts';
import type { JournalEvent } from '../journal/events.ts';
import { notStored } from '../journal/journal.ts';
import { encodeStepError } from '../journal/stored-errors.ts';
import type { Replay } from '../replay/replay.ts';
import type { Scope } from '../replay/scope.ts';
import { WorkCall } from './call-work.ts';
import type { StepContext, StepOptions, StepSettings, Undo } from './options.ts';
import { parseStep } from './options.ts';
import { reporting, UndoableTask } from './undoable-task.ts';

/** Providers forget an idempotency key after a day. A step that is repeated later than this could take effect twice. */
const KEY_LIFETIME = 23 * HOUR;

/** `this.step()`. The result is always the stored one, so that every attempt sees the same value. */
export class StepTask extends UndoableTask {
  protected readonly undoFunction: Undo | undefined;
  readonly #settings: StepSettings;
  #call: WorkCall | undefined;
  #hasWaited = false;

  constructor(
    replay: Replay,
    name: string,
    private readonly work: (context: StepContext) => unknown,
    options: StepOptions,
  ) {
    super(replay, 'step', name);
    this.#settings = parseStep(name, work, options, this.run.row.policy, replay.purpose);
    const { undo, errors, retries } = this.#settings;
    this.undoFunction = undo;
    this.errorClasses = errors;
    if (!this.outer) return;
    this.outer.hasInnerSteps = true;
    if (!undo && !retries) return;
    const option = undo ? 'an undo' : 'tries';
    const message = `The step ${show(name)} has ${option} and is within another step, where a replay would not find it. Move it out, or give ${option} to the outer step.`;
    this.run.fail(new OperantError('INVALID_CLASS', message));
  }

  /** While it has a try to wait for, it is a wait. */
  get isWork(): boolean {
    return this.#hasWaited || !this.#lastFailure;
  }

  /** Within a step that is being completed for its undo, the replay has stopped, and nothing more is stored. */
  override ask(): Promise<unknown> {
    return this.outer?.kind === 'completion' ? this.#doUnstored() : super.ask();
  }

  /** An attempt that is ending waits for the steps under way, so the steps within those must go on. */
  override refuse(error: unknown): void {
    if (this.outer && this.run.isRunning) this.resolveWith(this.#doUnstored());
    else super.refuse(error);
  }

  #doUnstored(): Promise<unknown> {
    const answer = this.entry?.answer;
    return answer ? this.resultOf(answer) : this.#callWork('completion');
  }

  override match(): void {
    this.offerUndo();
    void super.match();
  }

  begin(): void | Promise<void> {
    const failure = this.#lastFailure;
    if (failure && !this.#hasWaited) return this.#goOnFrom(failure);
    const { run, replay } = this;
    this.underWay = replay.track(this.#try().catch((error: unknown) => this.reject(error)));
    run.endAfter(this.underWay);
    if (this.undoFunction) run.holdEnding(this.underWay);
  }

  protected override onErrorGiven(): void {
    this.replay.names.free(this);
    if (this.undoFunction && !this.isClosed) this.replay.unsettled.add(this);
  }

  protected async stop(): Promise<void> {
    if (this.undoFunction) await this.underWay;
    else this.#call?.abort(new OperantError('OPERATION_CANCELED', `The step ${show(this.name)} has lost its race.`));
  }

  protected async complete(): Promise<{ result: unknown } | undefined> {
    const { run, name } = this;
    const entry = this.entry as JournalEntry;
    if (entry.answer) return { result: await this.resultOf(entry.answer) };
    const refusal = whyNotRepeated(entry, run.row, run.store.clock.now());
    if (refusal) this.cannotUndo(refusal);
    const startedAt = run.store.clock.now();
    const repeat = (): Promise<{ result: unknown } | undefined> =>
      this.#callWork('completion').then(
        (result) => ({ result }),
        (error: unknown) => (this.#isListed(error) ? undefined : Promise.reject(error)),
      );
    const completed = await reporting(run, `The step ${show(name)}, done again in order to be undone,`, repeat);
    if (!completed) return void (await this.noteUndoOver({ kind: 'failed', startedAt }));
    const value = tryToEncode(completed.result);
    if (value === undefined) return completed;
    await this.note({ kind: 'step', startedAt, hasUndo: true }, value).stored;
    return { result: decode(value) };
  }

  /** The last failed try, if the step has tries of its own. */
  get #lastFailure(): JournalEvent<'failed'> | undefined {
    const failure = this.entry?.failures.at(-1);
    return failure?.details.retryAt !== undefined || failure?.details.isLast ? failure : undefined;
  }

  async #goOnFrom(failure: JournalEvent<'failed'>): Promise<void> {
    const { retryAt: until, startedAt } = failure.details;
    const text = await this.journal.read(failure);
    if (until === undefined) return this.#throwLast(this.decodeError(text), startedAt, undefined, text);
    const tries = `try ${this.entry?.failures.length} of ${this.#settings.retries?.tries ?? 1}`;
    const subject = `the next try of its step ${show(this.name)} at ${new Date(until).toISOString()}, after ${tries} failed: ${decode(text)}`;
    const end = (): boolean => {
      this.#hasWaited = true;
      this.replay.hold(this);
      return true;
    };
    this.replay.waits.add({
      request: this,
      check: (now) => (now >= until ? { at: until, end } : undefined),
      describe: () => ({
        subject,
        until,
        error: {
          name: 'Error',
          message: String(decode(text)),
          at: this.entry?.failures[0]?.details.startedAt ?? startedAt,
        },
      }),
    });
  }

  async #try(): Promise<void> {
    const { run, replay, name, undoFunction: undo } = this;
    const wasUnknown = this.entry?.unknownSince !== undefined;
    if (undo && this.entry?.owedAt === undefined) {
      await this.note({ kind: 'begun', follows: this.follows }).stored;
      if (replay.isOver || this.isClosed) {
        if (!wasUnknown) await this.note({ kind: 'failed', startedAt: run.store.clock.now() }).stored;
        throw replay.whyOver(name);
      }
    }
    const startedAt = run.store.clock.now();
    let result: unknown;
    try {
      result = await this.#callWork('step');
    } catch (error) {
      return this.#onError(error, startedAt, wasUnknown);
    }
    if (!undo && this.isClosed) return;
    if (!undo && !run.isRunning) throw notStored(name);
    const value = this.#encode(result);
    const details = { kind: 'step', startedAt, hasUndo: undo ? true : undefined, follows: this.follows } as const;
    const { event, stored } = this.note(details, value, withAllTries);
    this.answerWith(event, () => stored.then(() => decode(value)));
    await stored;
  }

  async #onError(error: unknown, startedAt: number, wasUnknown: boolean): Promise<void> {
    const { run, replay, entry, name } = this;
    // After an abort the outcome is not known, so the note that the step has begun stays.
    if (!run.isRunning || (this.isClosed && !this.undoFunction)) throw error;
    const isListed = this.#isListed(error);
    const isUnknown = !isListed && (wasUnknown || !!this.#call?.hasTimedOut);
    const failed = { kind: 'failed', startedAt, isUnknown: isUnknown ? true : undefined } as const;
    const retries = error instanceof Verdict || this.isClosed ? undefined : this.#settings.retries;
    const failures = (entry?.failures.length ?? 0) + 1;

    if (!retries) {
      const isNews = !entry?.hasThrown || entry.owedAt !== undefined || isUnknown !== wasUnknown;
      const stored = isNews ? this.note(failed).stored : undefined;
      this.answerWithError(error, startedAt, stored);
      return stored;
    }
    if (isListed || failures >= retries.tries) {
      const text = encodeStepError(error, this.errorClasses);
      const { stored } = this.note({ ...failed, isLast: true as const }, text);
      this.#throwLast(error, startedAt, stored, text);
      return stored;
    }
    run.logger.warn(`Try ${failures} of ${retries.tries} of the step ${show(name)} failed.`, error);
    const retryAt = run.store.clock.now() + backoffAfter(retries, failures, Math.random());
    await this.note({ ...failed, retryAt }, JSON.stringify(clip(describeThrown(error).message, LIMITS.logLength)))
      .stored;
    this.#hasWaited = false;
    replay.hold(this);
  }

  #throwLast(error: unknown, startedAt: number, stored: Promise<void> | undefined, text: string): void {
    this.replay.errors.markFinal(error, 'tries spent');
    this.answerWithError(error, startedAt, stored, text);
  }

  async #callWork(kind: 'step' | 'completion'): Promise<unknown> {
    const scope: Scope = { run: this.run, kind, step: this.outer?.step ?? this.name };
    this.#call = new WorkCall(scope, this.identity, this.#settings);
    try {
      return await this.#call.call(this.work);
    } catch (error) {
      if (scope.hasInnerSteps) this.replay.forgetWithin(scope);
      throw error;
    }
  }

  #isListed(error: unknown): boolean {
    return this.errorClasses.some((Class) => error instanceof Class);
  }

  /** A result that cannot be stored fails the operation at once. A retry would do the work again, with the same outcome. */
  #encode(value: unknown): string {
    try {
      return encodeResult(value);
    } catch (cause) {
      const message = `The step ${show(this.name)} is done, but cannot be recorded. ${describeThrown(cause).message}`;
      return this.run.fail(new OperantError('INVALID_PAYLOAD', message, { cause }));
    }
  }
}

/** A step that is stored is progress, so the operation's tries start afresh. */
function withAllTries(row: Row): Row {
  return row.failures === 0 ? row : revise(row, { failures: 0 });
}

function tryToEncode(result: unknown): string | undefined {
  try {
    return encodeResult(result);
  } catch {
    return undefined;
  }
}

/** Why a step whose outcome is not known must not be done again in order to be undone. */
function whyNotRepeated({ name, unknownSince = 0 }: JournalEntry, { policy }: Row, now: number): string | undefined {
  const cause =
    policy.onInterrupt === 'fail'
      ? "the operation has onInterrupt: 'fail'"
      : now - unknownSince > KEY_LIFETIME && 'the other side may have forgotten its idempotency key';
  if (!cause) return undefined;
  return `It is not known whether the step ${show(name)} took effect at ${new Date(unknownSince).toISOString()}. It is not done again to find out, because ${cause}. Check with the other side, and then run operant undo with --by-hand.`;
}
