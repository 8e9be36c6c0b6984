import { remove } from 'es-toolkit';
import { invalid, OperantError, show } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import { encodeResult } from '../../base/values/result.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import { NONE } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import type { JournalEvent } from './events.ts';
import { orderOf, roundOf } from './events.ts';
import { FRAMES, isWithin } from './frames.ts';
import { notStored } from './journal.ts';
import type { Answer, Purpose, Replay } from './replay.ts';
import type { ErrorClass } from './stored-errors.ts';
import { decodeStepError, encodeStepError } from './stored-errors.ts';
export interface StepOptions<Result = unknown> {
  /** Is called with the step's result if the operation fails for good or is canceled. It is tried again if it throws. */
  undo?: (result: Result) => unknown;
  /** The classes that `run()` tests the step's error for with `instanceof`. A replay gives the error its class only if that is listed. */
  errors?: readonly ErrorClass[];
}

export type Undo = NonNullable<StepOptions['undo']>;

/** One call of `this.step()`. */
interface StepCall {
  /** As `run()` wrote it. */
  readonly ownName: string;
  /** The name of its events. */
  readonly name: string;
  readonly work: () => unknown;
  readonly undo: Undo | undefined;
  readonly errors: readonly ErrorClass[];
}

/** An error of a step that has not been stored. */
interface StepError {
  readonly step: StepCall;
  readonly error: unknown;
  readonly startedAt: number;
  readonly at: number;
  /** How many events the journal had when it was thrown. */
  readonly before: number;
}

/** `this.step()`, for one call of `run()`. The result is always the stored one, so that every attempt sees the same value. */
export class Steps {
  /** Hears of the undo of each stored step that `run()` comes to. */
  onUndo: ((name: string, undo: Undo) => void) | undefined;
  /** By name, how many times a step has thrown in this call of `run()`. */
  readonly #throws = new Map<string, number>();
  readonly #unstoredErrors: StepError[] = [];
  #underWay = 0;

  constructor(private readonly replay: Replay) {}

  step(name: string, work: () => unknown, options: StepOptions): Promise<unknown> {
    const { replay } = this;
    const answer = replay.work(() => this.#answer(name, work, options));
    if (!replay.isSuspended && replay.purpose !== 'undo') replay.run.endAfter(answer);
    const result = answer.then((found) => {
      replay.isStuck ||= !found;
      return replay.give(found);
    });
    // A step that the attempt's end has cut off may have nobody awaiting it, and its rejection must not end the process.
    const handedOut = result.then();
    result.catch(() => (replay.isOver || replay.purpose === 'undo') && handedOut.catch(() => {}));
    return handedOut;
  }

  /** Whether the caller is the work of a step. */
  get isInStep(): boolean {
    return this.#underWay > 0 && isWithin('operantStep');
  }

  /**
   * For when `run()` goes on to another step or is suspended. It has then caught these errors, and a later replay must take
   * the same way, which it would not if their steps were done again and succeeded.
   */
  async storeErrors(): Promise<void> {
    const { run, journal, setbacks } = this.replay;
    const store = async ({ step, error, ...times }: StepError): Promise<void> => {
      const details = { kind: 'threw', ...times, round: roundOf(run.row) } as const;
      const event = await journal.add({ name: step.name, value: encodeStepError(error, step.errors), details });
      setbacks.note({ kind: 'step', error, events: [event] });
    };
    await Promise.all(this.#unstoredErrors.splice(0).map(store));
  }

  get hasUnstoredErrors(): boolean {
    return this.#unstoredErrors.length > 0;
  }

  async #answer(ownName: string, work: () => unknown, options: StepOptions): Promise<Answer | undefined> {
    const { replay } = this;
    const { undo, errors = NONE } = checkStep(ownName, work, options, replay.purpose);
    if (undo && this.isInStep) {
      const message = `The step ${show(ownName)} has an undo and is within another step, where a replay would not find it. Move it out, or give the undo to the outer step.`;
      replay.run.fail(new OperantError('INVALID_CLASS', message));
    }
    const step: StepCall = { ownName, name: replay.useName('step', ownName), work, undo, errors };
    await replay.journal.load();
    replay.checkNotOver(step.name);
    const stored = this.#storedError(step) ?? this.#storedResult(step);
    if (stored) return stored;
    if (replay.purpose === 'undo') {
      const forgotten = this.#throws.has(step.name) ? undefined : replay.journal.lastForgotten('threw', step.name);
      return forgotten ? this.#throwAgain(step, forgotten) : replay.passOverIfNew();
    }
    const doing = this.#do(step);
    if (undo) replay.run.holdEnding(doing);
    return replay.answerOf(await doing);
  }

  /** After a retry by hand, an error stands only if what `run()` did about it has not been undone. */
  #storedError(step: StepCall): Answer | undefined {
    const { journal, run, purpose } = this.replay;
    const all = journal.all('threw', step.name);
    const round =
      purpose === 'undo' && run.row.features?.cleanup?.skipsOnFailure ? all.at(-1)?.details.round : roundOf(run.row);
    const event = all.filter((own) => own.details.round === round || !journal.hasUndoAfter(own))[
      this.#throws.get(step.name) ?? 0
    ];
    return event && this.#throwAgain(step, event);
  }

  #throwAgain({ ownName, name, errors }: StepCall, event: JournalEvent): Answer {
    const { replay } = this;
    this.#throws.set(name, (this.#throws.get(name) ?? 0) + 1);
    const result = async (): Promise<never> => {
      const { error, lostClass } = decodeStepError(await replay.journal.read(event), errors);
      replay.freeName(ownName);
      replay.setbacks.note({ kind: 'step', error, lostClass, events: [event] });
      throw error;
    };
    return { index: orderOf(event), result };
  }

  /** The way to the undo of an older step can lead through a step that is undone already. */
  #storedResult({ name, undo }: StepCall): Answer | undefined {
    const { journal, purpose } = this.replay;
    const event = journal.last('step', name);
    if (!event || (purpose !== 'undo' && event.index < (journal.last('undone', name)?.index ?? -1))) return undefined;
    if (undo) this.onUndo?.(name, undo);
    return this.replay.answerOf(event);
  }

  async #do(step: StepCall): Promise<JournalEvent> {
    const { run, journal, setbacks } = this.replay;
    const { ownName, name, work, undo } = step;
    if (this.hasUnstoredErrors || (undo && run.row.features?.undos === undefined)) await this.#prepare(step);
    const startedAt = run.store.clock.now();
    let result: unknown;
    this.#underWay++;
    try {
      result = await FRAMES.operantStep(work);
    } catch (error) {
      this.replay.freeName(ownName);
      this.#throws.set(name, (this.#throws.get(name) ?? 0) + 1);
      this.#unstoredErrors.push({ step, error, startedAt, at: run.store.clock.now(), before: journal.events.length });
      setbacks.hasFreshError = true;
      throw error;
    } finally {
      this.#underWay--;
    }
    const value = this.#encode(name, result);
    if (!run.isRunning && !undo) throw notStored(name);
    return journal.add({ name, value, details: { kind: 'step', startedAt, hasUndo: undo && true } });
  }

  /**
   * The writes that must come before a step's work. A run that tries a step again at once has not dealt with its error, so that
   * is dropped. With an undo, the row must show that the run has undos: a cancel then leaves it the time to store the step.
   */
  async #prepare({ name, undo }: StepCall): Promise<void> {
    const { run } = this.replay;
    const dropped = remove(this.#unstoredErrors, ({ step }) => step.name === name);
    this.#throws.set(name, (this.#throws.get(name) ?? 0) - dropped.length);
    await this.storeErrors();
    if (undo && run.row.features?.undos === undefined) {
      const marked = await run.update((row) => withFeatureState(row, { undos: row.features?.undos ?? 0 }));
      if (!marked) throw notStored(name);
    }
    this.replay.checkNotOver(name);
  }

  /** A result that cannot be stored fails the operation at once. A retry would do the work again, with the same outcome. */
  #encode(name: string, value: unknown): string {
    try {
      return encodeResult(value);
    } catch (cause) {
      const message = `The step ${show(name)} is done, but cannot be recorded. ${describeThrown(cause).message}`;
      return this.replay.run.fail(new OperantError('INVALID_PAYLOAD', message, { cause }));
    }
  }
}

function checkStep(name: string, work: unknown, options: StepOptions, purpose: Purpose): StepOptions {
  if (typeof work !== 'function')
    throw invalid(`The work of the step ${show(name)}`, work, 'must be a function: () => charge().');
  checkKeys('step()', options, ['undo', 'errors']);
  const { undo, errors } = options;
  if (errors !== undefined && !(Array.isArray(errors) && errors.every((Class) => typeof Class === 'function')))
    throw invalid(`errors of the step ${show(name)}`, errors, 'must be a list of classes: [CardDeclined].');
  if (undo === undefined) return options;
  const subject = `The undo of the step ${show(name)}`;
  if (typeof undo !== 'function') throw invalid(subject, undo, 'must be a function: (charge) => refund(charge).');
  if (purpose === 'onFailure')
    throw invalid(subject, undo, 'onFailure() is called after the undos, so it would never run.');
  return options;
}
