import { invalid, show } from '../../../base/errors.ts';
import { checkKeys } from '../../../base/input/checks.ts';
import type { RunOptions } from '../../../definition/options.ts';
import { applyOptions } from '../../../definition/options.ts';
import type { Policy } from '../../../model/policy.ts';
import { NONE } from '../../../model/row.ts';
import type { ErrorClass } from '../journal/stored-errors.ts';
import type { Purpose } from '../replay/replay.ts';

/** What the work of a step, and an undo, is called with. */
export interface StepContext {
  /** Give it to the other side. It is the same across tries and crashes, and new once the work is meant to be done anew. */
  readonly idempotencyKey: string;
  /** Aborts with `this.signal`, and at the step's `timeout`. A step with an undo gets 30 s more after a cancel. */
  readonly signal: AbortSignal;
}

export interface UndoOption<Result = unknown> {
  /** Is called with the result if the operation fails for good or is canceled. It is tried again if it throws. */
  undo?: (result: Result, context: StepContext) => unknown;
}

export interface StepOptions<Result = unknown> extends UndoOption<Result> {
  /** The classes of errors that are answers: they are not retried by `tries`, and keep their class in a replay. */
  errors?: readonly ErrorClass[];
  /** How often the step is tried before `run()` sees its error. Default: `run()` sees it at once. */
  tries?: number;
  /** The waits between those tries, which hold no slot. Default: the operation's. */
  backoff?: RunOptions['backoff'];
  /** How long one try may take. Default: as long as the attempt. */
  timeout?: RunOptions['timeout'];
}

export type Undo = NonNullable<UndoOption['undo']>;

export interface StepSettings {
  readonly undo: Undo | undefined;
  readonly errors: readonly ErrorClass[];
  /** Set if the step has tries of its own. */
  readonly retries: Pick<Policy, 'tries' | 'backoff'> | undefined;
  readonly timeout: number | null;
}

export function parseStep(
  name: string,
  work: unknown,
  options: StepOptions,
  policy: Policy,
  purpose: Purpose,
): StepSettings {
  const title = (): string => `the step ${show(name)}`;
  if (typeof work !== 'function') throw invalid(`The work of ${title()}`, work, 'must be a function: () => charge().');
  checkKeys('step()', options, ['undo', 'errors', 'tries', 'backoff', 'timeout']);
  const { undo, errors = NONE, tries, backoff, timeout } = options;
  if (!(Array.isArray(errors) && errors.every((Class) => typeof Class === 'function')))
    throw invalid(`errors of ${title()}`, errors, 'must be a list of classes: [CardDeclined].');
  checkUndo(title, undo, purpose);
  const hasTries = tries !== undefined || backoff !== undefined;
  const own = hasTries || timeout !== undefined ? applyOptions(policy, { tries, backoff, timeout }, title()) : policy;
  return { undo, errors, retries: hasTries ? own : undefined, timeout: timeout === undefined ? null : own.timeout };
}

export function checkUndo(title: () => string, undo: unknown, purpose: Purpose): void {
  if (undo === undefined) return;
  if (typeof undo !== 'function')
    throw invalid(`The undo of ${title()}`, undo, 'must be a function: (charge) => refund(charge).');
  if (purpose === 'onFailure')
    throw invalid(`The undo of ${title()}`, undo, 'onFailure() is called after the undos, so it would never run.');
}
