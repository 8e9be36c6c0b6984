import { Lazy } from '../../base/async/lazy.ts';
import { invalid, OperantError, show } from '../../base/errors.ts';
import { checkName } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import { decode } from '../../base/values/codec.ts';
import { encodeResult } from '../../base/values/result.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import { appendToList } from '../../commit/paged-list.ts';
import { withRetries } from '../../commit/retries.ts';
import type { Decide } from '../../commit/row-update.ts';
import type { RunHandle } from '../../execution/operation-context.ts';
import { touch, withFeatureState } from '../../model/transitions.ts';
import { indexSteps, stepsOf } from './stored.ts';

const journals = new WeakMap<RunHandle, StepJournal>();

/** `this.step()`. The result is always the stored one, so that the first attempt and a retry see the same value. */
export function runStep(run: RunHandle, name: string, work: () => unknown): Promise<unknown> {
  const journal = journals.get(run) ?? new StepJournal(run);
  journals.set(run, journal);
  const result = journal.step(name, work);
  run.endAfter(result);
  // A step that the attempt's end has cut off may have nobody awaiting it, and its rejection must not end the process.
  const given = result.then();
  result.catch(() => (!run.isRunning || run.verdict) && given.catch(() => {}));
  return given;
}

/** The steps of one attempt: those that earlier attempts have stored, and those that this one has begun. */
class StepJournal {
  readonly #stored: Lazy<Map<string, string | number>>;
  readonly #begun = new Set<string>();

  constructor(private readonly run: RunHandle) {
    this.#stored = new Lazy(() => withRetries(run.retries, () => indexSteps(run.store, run.row)));
  }

  async step(name: string, work: () => unknown): Promise<unknown> {
    const { run } = this;
    this.#begin(name, work);
    const stored = (await this.#stored.get()).get(name);
    if (!run.isRunning || run.verdict)
      throw (
        run.signal.reason ??
        new OperantError('INTERRUPTED', `The step ${show(name)} was not begun, because its attempt is over.`)
      );
    if (stored !== undefined) return typeof stored === 'string' ? decode(stored) : this.#readResult(stored);
    let value: unknown;
    try {
      value = await work();
    } catch (error) {
      this.#begun.delete(name);
      throw error;
    }
    const result = this.#encode(name, value);
    if (await run.update(addStep(name, result))) return decode(result);
    throw new OperantError('INTERRUPTED', `The step ${show(name)} was not stored, because its attempt is over.`);
  }

  #begin(name: string, work: unknown): void {
    checkName('The name of a step', name);
    if (typeof work !== 'function')
      throw invalid(`The work of the step ${show(name)}`, work, 'must be a function: () => charge().');
    if (this.#begun.has(name)) {
      const rule = 'another step has it already. In a loop, add the index to the name.';
      this.run.fail(invalid('The name of a step', name, rule));
    }
    if (this.#begun.add(name).size > LIMITS.steps) {
      const message = `An operation can have ${LIMITS.steps} steps. Dispatch the rest as operations.`;
      this.run.fail(new OperantError('LIMIT_EXCEEDED', message));
    }
  }

  async #readResult(offset: number): Promise<unknown> {
    const { store, row, retries } = this.run;
    return (await withRetries(retries, () => stepsOf(store, row, { offset, limit: 1 })))[0]?.result;
  }

  /** A result that cannot be stored fails the operation at once. A retry would do the work again, with the same outcome. */
  #encode(name: string, value: unknown): string {
    try {
      return encodeResult(value);
    } catch (cause) {
      const message = `The step ${show(name)} is done, but cannot be recorded. ${describeThrown(cause).message}`;
      return this.run.fail(new OperantError('INVALID_PAYLOAD', message, { cause }));
    }
  }
}

function addStep(name: string, result: string): Decide {
  return (row, tried) => {
    // Only this attempt adds steps, one at a time. So if the list has grown, the write applied and its reply was lost.
    if (tried && row.features?.steps?.length === tried.features?.steps?.length) return touch(row);
    const { list, writes } = appendToList(row.features?.steps, [[name, result] as const], 1);
    return { row: withFeatureState(row, { steps: list }), writes };
  };
}
