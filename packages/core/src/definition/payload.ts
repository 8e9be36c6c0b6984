import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen, type Eventual } from '../base/async/eventual.ts';
import { within } from '../base/async/waiting.ts';
import { invalid, OperantError } from '../base/errors.ts';
import { formatDuration } from '../base/time/duration.ts';
import { decode, isPlainObject } from '../base/values/codec.ts';
import type { Row } from '../model/row.ts';
import type { Definition } from './definition.ts';
import { withoutIgnoredKeys } from './ignored-keys/ignored-keys.ts';
import { copyOfInput } from './ignored-keys/rebuild.ts';

const ISSUES_SHOWN = 5;
const PARSE_MS = 2000;

/** Boxed, so that a payload with a `then` is never taken for a promise. */
export interface Payload {
  readonly value: unknown;
}

/** Validates a producer's input, and gives what to store: the input, less the keys that the schema ignores. */
export function acceptPayload(
  definition: Definition,
  input: unknown,
): Eventual<Payload & { readonly output: unknown }> {
  if (!definition.schema) return { value: input, output: input };
  // A schema may change what it is given, and the input must be stored as it was.
  return andThen(validate(definition, copyOfInput(input)), ({ value: output }) => {
    if (isUnchangedIn(input, output)) return { value: input, output };
    const kept = withoutIgnoredKeys(input, output, (candidate) => tryToValidate(definition, candidate));
    return andThen(kept, ({ value }) => ({ value, output }));
  });
}

/** Whether the output has every key of the input with the same value, as it does for most flat payloads. */
function isUnchangedIn(input: unknown, output: unknown): boolean {
  if (!isPlainObject(input) || !isPlainObject(output)) return false;
  for (const key in input) if (input[key] !== output[key] || input[key] === undefined) return false;
  return true;
}

function tryToValidate(definition: Definition, input: unknown): Eventual<Payload | undefined> {
  try {
    const result = validate(definition, input);
    return result instanceof Promise ? result.catch(() => undefined) : result;
  } catch {
    return undefined;
  }
}

/** Makes `this.payload` from what was stored. */
export function parsePayload(definition: Definition, stored: Pick<Row, 'payload' | 'policy'>): Eventual<Payload> {
  return validate(definition, inputOf(definition, stored));
}

/** For the Operator, which must not wait long for an asynchronous schema. */
export async function parseInTime<T>(leaseMs: number, { label }: Definition, parsing: Promise<T>): Promise<T> {
  const limitMs = Math.min(leaseMs / 2, PARSE_MS);
  if (await within(limitMs, parsing)) return parsing;
  const message = `The schema of ${label} took more than ${formatDuration(limitMs)}, and was holding up the Operator.`;
  throw new OperantError('TIMEOUT', message);
}

/** What was stored, as the present version of the class takes it. */
export function inputOf({ upgrade }: Definition, { payload, policy }: Pick<Row, 'payload' | 'policy'>): unknown {
  return upgrade ? upgrade(decode(payload), policy.version) : decode(payload);
}

function validate({ schema, label }: Definition, input: unknown): Eventual<Payload> {
  return schema ? validateWith(schema, input, 'payload', label) : { value: input };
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
