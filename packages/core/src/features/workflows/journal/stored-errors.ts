/** How the error of a step is stored, and made again for a replay. */

import type { ErrorCode } from '../../../base/errors.ts';
import { OperantError } from '../../../base/errors.ts';
import { loggable } from '../../../base/values/loggable.ts';
import type { Thrown } from '../../../base/values/thrown.ts';
import { describeThrown, errorFrom } from '../../../base/values/thrown.ts';

export type ErrorClass = abstract new (...args: never[]) => Error;

/** Each of an error's own fields is kept up to about this many characters. */
const FIELD_LENGTH = 1000;
const MOST_FIELDS = 20;

/** So many causes, or members of an AggregateError, are kept in all. */
const MOST_INNER = 10;

interface StoredStepError extends Thrown {
  /** The name of its class, unless that is `Error`. */
  readonly class?: string;
  /** The index of its class among the step's `errors`, which holds where names are minified. */
  readonly listed?: number;
  /** Such as the `status` of an HTTP client's error. Credentials are masked. */
  readonly fields?: object;
  /** Set if what was thrown is a string, which is then the message. */
  readonly isText?: boolean;
  readonly cause?: StoredStepError;
  readonly members?: readonly StoredStepError[];
}

export function encodeStepError(thrown: unknown, classes: readonly ErrorClass[]): string {
  let left = MOST_INNER;
  const toStored = (error: unknown): StoredStepError => {
    const described = describeThrown(error, error === thrown ? undefined : FIELD_LENGTH);
    if (typeof error !== 'object' || error === null) return { ...described, isText: typeof error === 'string' };
    const listed = classes.findIndex((Class) => error instanceof Class);
    const { cause } = error as Error;
    const members: unknown[] = error instanceof AggregateError ? error.errors : [];
    return {
      ...described,
      class: error instanceof OperantError ? 'OperantError' : classNameOf(error),
      listed: listed < 0 ? undefined : listed,
      fields: { ...loggable(error, FIELD_LENGTH, MOST_FIELDS), ...statusOfResponse(error) },
      cause: cause !== undefined && left-- > 0 ? toStored(cause) : undefined,
      members: members.length > 0 ? members.flatMap((member) => (left-- > 0 ? toStored(member) : [])) : undefined,
    };
  };
  return JSON.stringify(toStored(thrown));
}

/** The members of a `Response` are getters, and so are not among its fields. */
function statusOfResponse({ response }: { response?: unknown }): object | undefined {
  if (Object.prototype.toString.call(response) !== '[object Response]') return undefined;
  const { status, statusText, ok } = response as { status: number; statusText: string; ok: boolean };
  return { response: { status, statusText, ok } };
}

/** `lostClass` is set if the error, or one behind it, had a class that is not among these. */
export function decodeStepError(
  text: string,
  classes: readonly ErrorClass[],
): { error: unknown; lostClass: string | undefined } {
  let lostClass: string | undefined;
  const fromStored = ({
    class: name,
    listed = -1,
    fields,
    isText,
    cause,
    members,
    ...thrown
  }: StoredStepError): unknown => {
    if (isText) return thrown.message;
    const Class = [...classes, ...BUILT_IN].find((own) => own.name === name) ?? classes[listed];
    if (!Class && name !== 'OperantError') lostClass ??= name;
    const inner = [cause && { cause: fromStored(cause) }, members && { errors: members.map(fromStored) }];
    const error = Object.assign(name === 'OperantError' ? ownError(thrown) : errorFrom(thrown), fields, ...inner);
    return Class ? Object.setPrototypeOf(error, Class.prototype) : error;
  };
  const error = fromStored(JSON.parse(text));
  return { error, lostClass };
}

const BUILT_IN: readonly ErrorClass[] = [TypeError, RangeError, SyntaxError, AggregateError];

function classNameOf(error: object): string | undefined {
  return error instanceof Error && error.constructor.name !== 'Error' ? error.constructor.name : undefined;
}

function ownError(thrown: Thrown): OperantError {
  return Object.assign(new OperantError(thrown.code as ErrorCode, thrown.message), thrown);
}
