import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen, type Eventual } from '../base/async/eventual.ts';
import { within } from '../base/async/waiting.ts';
import { OperantError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { formatDuration } from '../base/time/duration.ts';
import { decode, encode, isPlainObject } from '../base/values/codec.ts';
import type { Row } from '../model/row.ts';
import { type Default, findDefaults, withDefaults } from './defaults.ts';
import type { Definition } from './definition.ts';
import { type Trial, withoutIgnoredKeys } from './ignored-keys/ignored-keys.ts';
import { copyOfInput } from './ignored-keys/rebuild.ts';
import type { Payload } from './schema.ts';
import { validateWith } from './schema.ts';

const PARSE_MS = 2000;

type StoredInput = Pick<Row, 'payload' | 'policy'> & Partial<Pick<Row, 'features'>>;

/** Validates a producer's input, and gives what to store: the input, less the keys that the schema ignores. */
export function acceptPayload({ schema, label }: Definition, input: unknown): Eventual<Accepted> {
  return acceptValue(schema, input, 'payload', label);
}

/** `value` is the input as it is to be stored, and `output` what the schema made of it. */
type Accepted = Payload & { readonly output: unknown; readonly defaults?: readonly Default[] };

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
    if (isUnchanged(input, output)) return { value: input, output };
    const trial: Trial = (candidate) => tryToValidate(schema, candidate);
    return andThen(withoutIgnoredKeys(input, output, trial), ({ value }) =>
      andThen(findDefaults(schema, value, output, trial), (defaults) => ({ value, output, defaults })),
    );
  });
}

/** The feature state that holds the defaults, as `inputOf` reads them. One that cannot be stored, such as a function, is made afresh each time. */
export function encodeDefaults({ defaults = [] }: Accepted): string | undefined {
  const storable = defaults.filter(([, value]) => isStorableValue(value));
  return storable.length > 0 ? encode('The defaults of the payload', storable, LIMITS.payloadBytes) : undefined;
}

/** For those of a contract's schema, and those that the class's own then gave. */
export function joinDefaults(first: string | undefined, second: string | undefined): string | undefined {
  if (first === undefined || second === undefined) return first ?? second;
  return encode('The defaults of the payload', [decode(first), decode(second)].flat(), 2 * LIMITS.payloadBytes);
}

/** The input with its defaults in it, for a value that has no feature state beside it. */
export function withOwnDefaults({ value, defaults = [] }: Accepted, owner: string): unknown {
  const [varyingPath] = defaults.find(([, , isOfTransform]) => isOfTransform) ?? [];
  if (varyingPath) {
    const message = `The schema of ${owner} gives another ${['value', ...varyingPath].join('.')} each time that it parses the same input, so each replay would see another. Send that value, or make it a plain default.`;
    throw new OperantError('INVALID_PAYLOAD', message);
  }
  const storable = defaults.filter(([, own]) => isStorableValue(own));
  return storable.length > 0 ? withDefaults(copyOfInput(value), storable) : value;
}

function isStorableValue(value: unknown): boolean {
  try {
    return !!encode('default', value, LIMITS.payloadBytes);
  } catch {
    return false;
  }
}

/** Whether the output has just the keys of the input, with the same values, as it does for most flat payloads. */
function isUnchanged(input: unknown, output: unknown): boolean {
  if (!isPlainObject(input) || !isPlainObject(output)) return false;
  for (const key in input) if (input[key] !== output[key] || input[key] === undefined) return false;
  for (const key in output) if (input[key] === undefined) return false;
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
export function parsePayload(definition: Definition, stored: StoredInput): Eventual<Payload> {
  const parsed = validate(definition, inputOf(definition, stored));
  if (!stored.features?.defaults || stored.policy.version !== definition.policy.version) return parsed;
  return andThen(parsed, ({ value }) => ({ value: withDefaults(value, defaultsOf(stored, true)) }));
}

function defaultsOf({ features }: StoredInput, ofTransforms: boolean): Default[] {
  const all = (decode(features?.defaults ?? null) ?? []) as Default[];
  return all.filter(([, , isOfTransform = false]) => isOfTransform === ofTransforms);
}

/** For the Operator, which must not wait long for an asynchronous schema. */
export async function parseInTime<T>(leaseMs: number, { label }: Definition, parsing: Promise<T>): Promise<T> {
  const limitMs = Math.min(leaseMs / 2, PARSE_MS);
  if (await within(limitMs, parsing)) return parsing;
  const message = `The schema of ${label} took more than ${formatDuration(limitMs)}, and was holding up the Operator.`;
  throw new OperantError('TIMEOUT', message);
}

/** What was stored, as the present version of the class takes it. */
export function inputOf({ upgrade }: Definition, stored: StoredInput): unknown {
  const { payload, policy, features } = stored;
  const input = features?.defaults ? withDefaults(decode(payload), defaultsOf(stored, false)) : decode(payload);
  return upgrade ? upgrade(input, policy.version) : input;
}

function validate({ schema, label }: Definition, input: unknown): Eventual<Payload> {
  return schema ? validateWith(schema, input, 'payload', label) : { value: input };
}
