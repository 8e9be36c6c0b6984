import type { StandardSchemaV1 } from '@standard-schema/spec';
import { OperantError } from '../errors.ts';
import type { Row } from '../state/row.ts';
import { decode } from '../values/codec.ts';
import { findSuspects, strip } from '../values/strip.ts';
import { upgraded } from '../versions/upgrades.ts';
import type { Definition } from './definition.ts';

const ISSUES_SHOWN = 5;

/** A promise only where the schema is asynchronous, so that the common case costs no turn. */
export type Eventual<T> = T | Promise<T>;

/** Boxed, so that a payload with a `then` is never taken for a promise. */
export interface Payload {
  readonly value: unknown;
}

export function andThen<A, B>(value: Eventual<A>, next: (value: A) => Eventual<B>): Eventual<B> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Validates a producer's input, and gives what to store: the input, less the keys that the schema ignores. */
export function acceptPayload(
  definition: Definition,
  input: unknown,
): Eventual<Payload & { readonly output: unknown }> {
  if (!definition.schema) return { value: input, output: input };
  return andThen(validate(definition, input), (output) => {
    const suspects = findSuspects(input, output.value);
    if (suspects.length === 0) return { value: input, output: output.value };
    const trial = async (candidate: unknown): Promise<Payload> => validate(definition, candidate);
    const stripped = strip(input, output.value, suspects, (candidate) => trial(candidate).catch(() => undefined));
    return stripped.then((value) => ({ value, output: output.value }));
  });
}

/** Makes `this.payload` from what was stored. */
export function parsePayload(definition: Definition, stored: Pick<Row, 'payload' | 'policy'>): Eventual<Payload> {
  return validate(definition, inputOf(definition, stored));
}

/** What was stored, as the present version of the class takes it. */
export function inputOf({ lineage, label }: Definition, { payload, policy }: Pick<Row, 'payload' | 'policy'>): unknown {
  return upgraded(lineage, decode(payload), policy.version, label);
}

function validate({ schema, label }: Definition, input: unknown): Eventual<Payload> {
  if (!schema) return { value: input };
  return andThen(schema['~standard'].validate(input), (result) => {
    if (!result.issues) return result;
    const shown = result.issues.slice(0, ISSUES_SHOWN).map((issue) => `${pathOf(issue)}: ${issue.message}`);
    if (result.issues.length > ISSUES_SHOWN) shown.push(`and ${result.issues.length - ISSUES_SHOWN} more`);
    throw new OperantError('INVALID_PAYLOAD', `The payload of ${label} is not valid. ${shown.join('; ')}`);
  });
}

function pathOf({ path = [] }: StandardSchemaV1.Issue): string {
  const keys = Array.from(path, (segment) => (typeof segment === 'object' ? segment.key : segment));
  return `payload${keys.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('')}`;
}
