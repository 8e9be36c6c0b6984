import { invalid, OperantError, show } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import { encodeResult } from '../../base/values/result.ts';
import { describeThrown, errorFrom } from '../../base/values/thrown.ts';
import { withFeatureState } from '../../model/transitions.ts';
import type { JournalEvent } from './events.ts';
import { isKind, kindOf, orderOf, roundOf } from './events.ts';
import { notStored } from './journal.ts';
import type { Answer, Purpose, Replay } from './replay.ts';

export interface StepOptions<Result = unknown> {
  /** Is called with the step's result if the operation fails for good or is canceled. It is tried again if it throws. */
  undo?: (result: Result) => unknown;
}

export type Undo = NonNullable<StepOptions['undo']>;

/** An error of a step that has not been stored. */
interface StepError {
  readonly name: string;
  readonly error: unknown;
  readonly startedAt: number;
  readonly at: number;
  /** How many events the journal had when it was thrown. */
  readonly before: number;
}

/** Marks the asynchronous stack of a step's work. A minifier leaves the key of an object as it is. */
const FRAMES = { operantStep: async (work: () => unknown): Promise<unknown> => await work() };

/** `this.step()`, for one call of `run()`. The result is always the stored one, so that every attempt sees the same value. */
export class Steps {
  /** Hears of the undo of each stored step that `run()` comes to. */
  onUndo: ((name: string, undo: Undo) => void) | undefined;
  /** By name, how many of a step's stored errors have been thrown again. */
  readonly #errorsGiven = new Map<string, number>();
  readonly #unstoredErrors: StepError[] = [];
  #underWay = 0;

  constructor(private readonly replay: Replay) {}

  step(name: string, work: () => unknown, options: StepOptions): Promise<unknown> {
    const { replay } = this;
    const answer = replay.work(() => this.#answer(name, work, options));
    if (!replay.isSuspended) replay.run.endAfter(answer);
    const result = answer.then((found) => replay.give(found));
    // A step that the attempt's end has cut off may have nobody awaiting it, and its rejection must not end the process.
    const given = result.then();
    result.catch(() => (replay.isOver || replay.purpose === 'undo') && given.catch(() => {}));
    return given;
  }

  /** Whether the caller is the work of a step. */
  get isInStep(): boolean {
    if (this.#underWay === 0) return false;
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = Infinity;
    const { stack } = new Error();
    Error.stackTraceLimit = stackTraceLimit;
    return String(stack).includes(FRAMES.operantStep.name);
  }

  /**
   * `run()` has caught these errors and gone on, so a later replay must take the same way. It would not if their steps were
   * done again and succeeded. They are stored only when a wait or an undo relies on that, so a plain retry does such a step again.
   */
  async storeErrors(): Promise<void> {
    const { replay } = this;
    const store = async ({ name, error, ...times }: StepError): Promise<void> => {
      const details = { kind: 'threw', ...times, round: roundOf(replay.run.row) } as const;
      replay.forgetOnEscape(
        error,
        await replay.journal.add({ name, value: JSON.stringify(describeThrown(error)), details }),
      );
    };
    await Promise.all(this.#unstoredErrors.splice(0).map(store));
  }

  get hasUnstoredErrors(): boolean {
    return this.#unstoredErrors.length > 0;
  }

  async #answer(given: string, work: () => unknown, options: StepOptions): Promise<Answer | undefined> {
    const { replay } = this;
    const undo = checkStep(given, work, options, replay.purpose);
    const name = replay.useName('step', given);
    await replay.journal.load();
    replay.checkNotOver(name);
    const stored = this.#storedError(name, given) ?? this.#storedResult(name, undo);
    if (stored) return stored;
    if (replay.purpose === 'undo')
      return this.#isAddedByDeploy() ? { index: Number.MAX_VALUE, result: () => undefined } : undefined;
    const doing = undo ? this.#doWithUndo(name, given, work) : this.#do(name, given, work, false);
    if (undo) replay.run.holdEnding(doing);
    return replay.answerOf(await doing);
  }

  #storedError(name: string, given: string): Answer | undefined {
    const { replay } = this;
    const { journal, run, purpose } = replay;
    const count = this.#errorsGiven.get(name) ?? 0;
    const all = journal.all('threw', name);
    // A retry by hand does these steps again. Undos may belong to an earlier round, and are looked for the way that it went.
    const round =
      purpose === 'undo' && run.row.features?.cleanup?.skipsOnFailure ? all.at(-1)?.details.round : roundOf(run.row);
    const event = all.filter(({ details }) => details.round === round)[count];
    if (!event) return undefined;
    this.#errorsGiven.set(name, count + 1);
    const result = async (): Promise<never> => {
      replay.freeName(given);
      throw replay.forgetOnEscape(errorFrom(JSON.parse(await journal.read(event))), event);
    };
    return { index: orderOf(event), result };
  }

  /** The way to the undo of an older step can lead through a step that is undone already. */
  #storedResult(name: string, undo: Undo | undefined): Answer | undefined {
    const { journal, purpose } = this.replay;
    const event = journal.last('step', name);
    if (!event || (purpose !== 'undo' && event.index < (journal.last('undone', name)?.index ?? -1))) return undefined;
    if (undo) this.onUndo?.(name, undo);
    return this.replay.answerOf(event);
  }

  /** An earlier `run()` got as far as a wait that this one has not come to yet, without doing the step that is asked for now. */
  #isAddedByDeploy(): boolean {
    const { replay } = this;
    const furthest = replay.journal.events.findLast((event) =>
      ['step', 'sleep', 'receive', 'call'].includes(kindOf(event)),
    );
    if (!furthest || isKind(furthest, 'step')) return false;
    const { name, details } = furthest as JournalEvent;
    return !replay.hasUsed(kindOf(furthest), 'number' in details ? `${details.number} ${name}` : name);
  }

  /** The row shows that the run has undos before the work begins, so that a cancel lets the attempt store this step. */
  async #doWithUndo(name: string, given: string, work: () => unknown): Promise<JournalEvent> {
    const { run } = this.replay;
    await this.storeErrors();
    if (run.row.features?.undos === undefined) {
      const marked = await run.update((row) => withFeatureState(row, { undos: row.features?.undos ?? 0 }));
      if (!marked) throw notStored(name);
    }
    this.replay.checkNotOver(name);
    return this.#do(name, given, work, true);
  }

  async #do(name: string, given: string, work: () => unknown, hasUndo: boolean): Promise<JournalEvent> {
    const { run, journal } = this.replay;
    const startedAt = run.store.clock.now();
    let result: unknown;
    this.#underWay++;
    try {
      result = await FRAMES.operantStep(work);
    } catch (error) {
      this.replay.freeName(given);
      this.#errorsGiven.set(name, (this.#errorsGiven.get(name) ?? 0) + 1);
      this.#unstoredErrors.push({ name, error, startedAt, at: run.store.clock.now(), before: journal.events.length });
      throw error;
    } finally {
      this.#underWay--;
    }
    const value = this.#encode(name, result);
    if (!run.isRunning && !hasUndo) throw notStored(name);
    return journal.add({ name, value, details: { kind: 'step', startedAt, hasUndo: hasUndo || undefined } });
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

/** Gives the step's undo. */
function checkStep(name: string, work: unknown, options: StepOptions, purpose: Purpose): Undo | undefined {
  if (typeof work !== 'function')
    throw invalid(`The work of the step ${show(name)}`, work, 'must be a function: () => charge().');
  checkKeys('step()', options, ['undo']);
  const { undo } = options;
  if (undo === undefined) return undefined;
  const subject = `The undo of the step ${show(name)}`;
  if (typeof undo !== 'function') throw invalid(subject, undo, 'must be a function: (charge) => refund(charge).');
  if (purpose === 'onFailure')
    throw invalid(subject, undo, 'onFailure() is called after the undos, so it would never run.');
  return undo;
}
