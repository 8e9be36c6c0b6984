/** How the error of a step is stored, and made again for a replay. */

import { loggable } from '../../base/values/loggable.ts';
import type { Thrown } from '../../base/values/thrown.ts';
import { describeThrown, errorFrom } from '../../base/values/thrown.ts';

export type ErrorClass = abstract new (...args: never[]) => Error;

/** Each of an error's own fields is kept up to about this many characters. */
const FIELD_LENGTH = 1000;
const MOST_FIELDS = 20;

interface StoredStepError extends Thrown {
  /** The name of its class, unless that is `Error`. */
  readonly class?: string;
  /** The index of its class among the step's `errors`, which holds where names are minified. */
  readonly listed?: number;
  /** Such as the `status` of an HTTP client's error. Credentials are masked. */
  readonly fields?: object;
}

export function encodeStepError(error: unknown, classes: readonly ErrorClass[]): string {
  const isObject = typeof error === 'object' && error !== null;
  const listed = classes.findIndex((Class) => error instanceof Class);
  const name = isObject ? error.constructor?.name : undefined;
  const stored: StoredStepError = {
    ...describeThrown(error),
    class: error instanceof Error && name !== 'Error' ? name : undefined,
    listed: listed < 0 ? undefined : listed,
    fields: isObject ? loggable(error, FIELD_LENGTH, MOST_FIELDS) : undefined,
  };
  return JSON.stringify(stored);
}

/** `lostClass` is set if the error had a class that is not among these. */
export function decodeStepError(
  text: string,
  classes: readonly ErrorClass[],
): { error: Error; lostClass: string | undefined } {
  const { class: name, listed = -1, fields, ...thrown }: StoredStepError = JSON.parse(text);
  const Class = [...classes, ...BUILT_IN].find((own) => own.name === name) ?? classes[listed];
  const error = Object.assign(errorFrom(thrown), fields);
  return { error: Class ? Object.setPrototypeOf(error, Class.prototype) : error, lostClass: Class ? undefined : name };
}

const BUILT_IN: readonly ErrorClass[] = [TypeError, RangeError, SyntaxError];
