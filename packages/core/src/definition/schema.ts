import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Eventual } from '../base/async/eventual.ts';
import { andThen } from '../base/async/eventual.ts';
import { invalid, OperantError } from '../base/errors.ts';

const ISSUES_SHOWN = 5;

/** Boxed, so that a payload with a `then` is never taken for a promise. */
export interface Payload {
  readonly value: unknown;
}

export function checkSchema(subject: string, schema: StandardSchemaV1 | undefined): void {
  if (schema !== undefined && typeof schema?.['~standard']?.validate !== 'function')
    throw invalid(subject, schema, 'must be a Standard Schema, such as one from zod, valibot or arktype.');
}

/** The error speaks of "the `root` of `owner`", and its paths begin with `root`. */
export function validateWith(schema: StandardSchemaV1, input: unknown, root: string, owner: string): Eventual<Payload> {
  return andThen(schema['~standard'].validate(input), (result) => {
    if (!result.issues) return result;
    const shown = result.issues.slice(0, ISSUES_SHOWN).map((issue) => `${root}${pathOf(issue)}: ${issue.message}`);
    if (result.issues.length > ISSUES_SHOWN) shown.push(`and ${result.issues.length - ISSUES_SHOWN} more`);
    throw new OperantError('INVALID_PAYLOAD', `The ${root} of ${owner} is not valid. ${shown.join('; ')}`);
  });
}

function pathOf({ path = [] }: StandardSchemaV1.Issue): string {
  const keys = Array.from(path, (segment) => (typeof segment === 'object' ? segment.key : segment));
  return keys.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('');
}
