import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen, type Eventual } from '../base/async/eventual.ts';
import { within } from '../base/async/waiting.ts';
import { OperantError } from '../base/errors.ts';
import { formatDuration } from '../base/time/duration.ts';
import { decode, isPlainObject } from '../base/values/codec.ts';
import type { Row } from '../model/row.ts';
import type { Definition } from './definition.ts';
import { withoutIgnoredKeys } from './ignored-keys/ignored-keys.ts';
import { copyOfInput } from './ignored-keys/rebuild.ts';
import type { Payload } from './schema.ts';
import { validateWith } from './schema.ts';

const PARSE_MS = 2000;

/** Validates a producer's input, and gives what to store: the input, less the keys that the schema ignores. */
export function acceptPayload({ schema, label }: Definition, input: unknown): Eventual<Accepted> {
  return acceptValue(schema, input, 'payload', label);
}

type Accepted = Payload & { readonly output: unknown };

/** The same for any value. An error speaks of "the `root` of `owner`". */
export function acceptValue(
  schema: StandardSchemaV1 | undefined,
  input: unknown,
  root: string,
  owner: string,
): Eventual<Accepted> {
  if (!schema) return { value: input, output: input };
  // A schema may change what it is given, and the input must be stored as it was.
  return andThen(validateWith(schema, copyOfInput(input), root, owner), ({ value: output }) => {
    if (isUnchangedIn(input, output)) return { value: input, output };
    const kept = withoutIgnoredKeys(input, output, (candidate) => tryToValidate(schema, candidate));
    return andThen(kept, ({ value }) => ({ value, output }));
  });
}

/** Whether the output has every key of the input with the same value, as it does for most flat payloads. */
function isUnchangedIn(input: unknown, output: unknown): boolean {
  if (!isPlainObject(input) || !isPlainObject(output)) return false;
  for (const key in input) if (input[key] !== output[key] || input[key] === undefined) return false;
  return true;
}

function tryToValidate(schema: StandardSchemaV1, input: unknown): Eventual<Payload | undefined> {
  try {
    const result = validateWith(schema, input, '', '');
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
