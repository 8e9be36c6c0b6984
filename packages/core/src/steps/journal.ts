import { invalid, OperantError, show } from '../errors.ts';
import { checkName } from '../input/checks.ts';
import { LIMITS } from '../input/limits.ts';
import type { Row } from '../state/row.ts';
import { annotate, tie } from '../state/transitions.ts';
import type { Decide } from '../store/amendment.ts';
import type { Group } from '../store/contract.ts';
import { append } from '../store/lists.ts';
import { updateRow } from '../store/writes.ts';
import { Lazy } from '../time/waiting.ts';
import { decode } from '../values/codec.ts';
import { encodeResult } from '../values/result.ts';
import { describeThrown } from '../values/thrown.ts';

/** What the steps need of their attempt. */
export interface Attempt {
  /** Throws once the attempt has been ended. */
  checkLive(): void;
  /** Those of earlier attempts, as `indexSteps` gives them. */
  indexSteps(): Promise<Map<string, string | number>>;
  resultAt(offset: number): Promise<unknown>;
  /** Resolves to whether it applied, which it does only while the attempt holds its claim. */
  write(change: Decide): Promise<boolean>;
  fail(error: unknown): never;
}

/** The steps of one attempt. */
export class Journal {
  readonly #done: Lazy<Map<string, string | number>>;
  readonly #begun = new Set<string>();

  constructor(private readonly attempt: Attempt) {
    this.#done = new Lazy(() => attempt.indexSteps());
  }

  /** The result is always the stored one, so that the first attempt and a retry see the same. */
  async step(name: string, work: () => unknown): Promise<unknown> {
    this.#begin(name, work);
    const done = (await this.#done.get()).get(name);
    this.attempt.checkLive();
    if (done !== undefined) return typeof done === 'string' ? decode(done) : this.attempt.resultAt(done);
    let value: unknown;
    try {
      value = await work();
    } catch (error) {
      this.#begun.delete(name);
      throw error;
    }
    const result = this.#encode(name, value);
    const record = (row: Row, tried?: Row): Row | Group => {
      // Only this attempt adds steps, one at a time, so a list that has grown has this step already.
      if (tried && row.ties?.steps?.length === tried.ties?.steps?.length) return annotate(row, {});
      const { list, writes } = append(row.ties?.steps, [[name, result] as const], 1);
      return [updateRow(row, tie(row, { steps: list })), ...writes];
    };
    if (await this.attempt.write(record)) return decode(result);
    throw new OperantError('INTERRUPTED', `The step ${show(name)} was not stored, because its attempt is over.`);
  }

  #begin(name: string, work: unknown): void {
    checkName('The name of a step', name);
    if (typeof work !== 'function')
      throw invalid(`The work of the step ${show(name)}`, work, 'must be a function: () => charge().');
    if (this.#begun.has(name)) {
      this.attempt.fail(
        invalid('The name of a step', name, 'another step has it already. In a loop, add the index to the name.'),
      );
    }
    if (this.#begun.add(name).size > LIMITS.steps) {
      this.attempt.fail(
        new OperantError(
          'LIMIT_EXCEEDED',
          `An operation can have ${LIMITS.steps} steps. Dispatch the rest as operations.`,
        ),
      );
    }
  }

  /** A retry would do the work again and meet the same fault, so there is none. */
  #encode(name: string, value: unknown): string {
    try {
      return encodeResult(value);
    } catch (cause) {
      const message = `The step ${show(name)} is done, but cannot be recorded. ${describeThrown(cause).message}`;
      return this.attempt.fail(new OperantError('INVALID_PAYLOAD', message, { cause }));
    }
  }
}
