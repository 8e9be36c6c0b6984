import { OperantError } from '../base/errors.ts';
import { checkKeys } from '../base/input/checks.ts';
import type { Duration } from '../base/time/duration.ts';
import { formatDuration } from '../base/time/duration.ts';
import type { Moment, When } from '../base/time/when.ts';
import { parseDurationOrWhen } from '../base/time/when.ts';
import { encodeResult } from '../base/values/result.ts';
import { describeThrown, type Thrown } from '../base/values/thrown.ts';
import type { Diverged, Wait } from './feature-state.ts';
import type { Row } from './row.ts';

/** How an attempt came to an end, or why it was not allowed to start. */
export type Ending =
  | { readonly kind: 'finished'; readonly result: string | null; readonly reason: string | null }
  /** Costs a try. `until` takes the place of the backoff. */
  | { readonly kind: 'threw'; readonly error: Thrown; readonly until?: Moment }
  /** Fails the operation with no retry, as `this.fail()` does. */
  | { readonly kind: 'failed'; readonly error: Thrown }
  | { readonly kind: 'canceled'; readonly reason: string | null }
  | Postponed
  /** Its process shut down in good order. */
  | { readonly kind: 'interrupted' }
  /** It was claimed, but its process shut down before `run()` was called. */
  | { readonly kind: 'unstarted' }
  /** The lease of its process lapsed. */
  | { readonly kind: 'crashed' };

/** Costs no try. */
export interface Postponed {
  readonly kind: 'postponed';
  readonly until: Moment;
  readonly reason?: string;
  /** Set if the run only hands over, and is to go on at once. */
  readonly isResumed?: true;
  /** Has the others of the operation's group wait as long. */
  readonly group?: boolean;
  /** Suspends the operation until this is over, whatever `until` says. */
  readonly wait?: Wait;
  /** Set if what it waits for is code that matches its journal. */
  readonly diverged?: Diverged;
}

/** From this many crashes on, an operation runs with nothing beside it. One more crash fails it. */
export const CRASHES_BEFORE_ALONE = 2;

export const INTERRUPTED: Ending = { kind: 'interrupted' };
export const CRASHED: Ending = { kind: 'crashed' };
const NO_RESULT: Ending = { kind: 'finished', result: null, reason: null };

/** The work is done, so no result, however odd, may fail the operation and have it run again. */
export function finishedWith(value: unknown): Ending {
  if (value === undefined) return NO_RESULT;
  try {
    return { kind: 'finished', result: encodeResult(value), reason: null };
  } catch (error) {
    return { kind: 'finished', result: null, reason: `The result was not stored. ${describeThrown(error).message}` };
  }
}

export interface RetryOptions {
  /** How long to wait, or until when. Default: as `backoff` says. */
  after?: Duration | When | null | undefined;
  /** What the record is to show for this try. */
  error?: unknown;
}

export function retryEnding(options: RetryOptions): Ending {
  checkKeys('retry()', options, ['after', 'error']);
  const { after, error = 'retry() was called.' } = options;
  const until = after === undefined || after === null ? undefined : parseDurationOrWhen('after of retry()', after);
  return { kind: 'threw', error: describeThrown(error), until };
}

export function timeoutError({ policy }: Row): OperantError {
  return new OperantError('TIMEOUT', `The attempt timed out: its timeout is ${formatDuration(policy.timeout ?? 0)}.`);
}

/** Costs a try. The stored error has no stack, which would only show the timer. */
export function timeoutEnding(row: Row): Ending {
  const { name, code, message } = timeoutError(row);
  return { kind: 'threw', error: { name, code, message } };
}

/** Stands for an ending that the store's server will not take, so that the operation does not stay running for ever. */
export function withoutUsersText(ending: Ending, { name, code, message }: OperantError): Ending {
  switch (ending.kind) {
    case 'finished':
      return { kind: 'finished', result: null, reason: `The result was not stored. ${message}` };
    case 'threw':
    case 'failed':
      return { ...ending, error: { name, code, message: `The error was not stored. ${message}` } };
    case 'canceled':
      return { kind: 'canceled', reason: `The reason was not stored. ${message}` };
    default:
      return ending;
  }
}

/** What became of an operation whose code gave this ending on purpose. */
export function verdictName({ kind }: Ending): string {
  return kind === 'threw' ? 'retried' : kind;
}
