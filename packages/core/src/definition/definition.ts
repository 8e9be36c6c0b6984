import type { StandardSchemaV1 } from '@standard-schema/spec';
import { invalid } from '../errors.ts';
import { checkName, checkTags } from '../input/checks.ts';
import {
  DEFAULT_KEY_RULES,
  KEY_OPTIONS,
  type Key,
  type KeyOptions,
  type KeyRules,
  parseKeyRules,
} from '../keys/options.ts';
import { type LimitOptions, parseLimit } from '../limits/options.ts';
import { parseRecurrence, RECURRENCE_OPTIONS, type Recurrence, type RecurrenceOptions } from '../recurring/options.ts';
import { DEFAULT_POLICY, type Policy } from '../state/policy.ts';
import { type Duration, parseDuration } from '../time/duration.ts';
import type { Moment } from '../time/when.ts';
import { type Lineage, parseLineage, VERSION_OPTIONS, type VersionOptions } from '../versions/upgrades.ts';
import { withZone } from '../windows/options.ts';
import type { OperationClass, Output } from './operation.ts';
import { applyOptions, type LifeOptions, RUN_OPTIONS, type RunOptions } from './options.ts';

/** What the functions among the options get. Without a schema, they state its type themselves. */
// biome-ignore lint/suspicious/noExplicitAny: the decorator cannot see the class's plain payload type.
type Given<Schema> = [Schema] extends [undefined] ? any : Output<NoInfer<Schema>>;

export interface OperationOptions<Schema = StandardSchemaV1>
  extends RunOptions,
    LifeOptions,
    KeyOptions,
    RecurrenceOptions,
    VersionOptions {
  /** What is stored to find the class again. It must stay the same when the class is renamed or minified. */
  name: string;
  /** Any Standard Schema, such as zod's, valibot's or arktype's. */
  payload?: Schema;
  /** Tags for every operation of the class, or a function of the payload that the producer calls. */
  tags?: readonly string[] | ((payload: Given<Schema>) => readonly string[]);
  /** Makes the key of each operation that is not given one. Only one unfinished operation can have a key. */
  key?: (payload: Given<Schema>) => Key;
  /** Cancels an operation that has not started this long after it fell due. */
  expires?: Duration;
  /** Limits how many run at once, or start in a span of time, over all workers. */
  limit?: LimitOptions<Given<Schema>>;
}

export const CLASS_OPTIONS = [
  'name',
  'payload',
  'tags',
  ...RUN_OPTIONS,
  'keep',
  ...KEY_OPTIONS,
  'expires',
  'limit',
  ...RECURRENCE_OPTIONS,
  ...VERSION_OPTIONS,
];

type FromPayload = ((payload: unknown) => unknown) | undefined;

/** What `@operation` learns about a class. */
export interface Definition {
  readonly Class: OperationClass;
  /** How messages name the class. */
  readonly label: string;
  /** Its name, and then its former ones. */
  readonly names: readonly string[];
  /** A contract has no code, and serves only for scheduling. */
  readonly isContract: boolean;
  readonly policy: Policy;
  readonly schema: StandardSchemaV1 | undefined;
  readonly lineage: Lineage;
  readonly tagsOf: FromPayload;
  readonly keyOf: FromPayload;
  readonly keyRules: KeyRules;
  readonly groupOf: FromPayload;
  readonly expires: Moment | undefined;
  readonly recurrence: Recurrence | undefined;
}

export function define(Class: OperationClass, options: OperationOptions, isContract: boolean): Definition {
  const name = checkName(`name in @operation${Class.name && ` on ${Class.name}`}`, options.name);
  const label = (!isContract && Class.name) || name;
  const { payload: schema, tags, key, limit, expires } = options;
  if (schema !== undefined && typeof schema?.['~standard']?.validate !== 'function') {
    throw invalid(
      `payload in ${label}`,
      schema,
      'must be a Standard Schema, such as one from zod, valibot or arktype.',
    );
  }
  if (key !== undefined && typeof key !== 'function')
    throw invalid(`key in ${label}`, key, 'must be a function: (payload) => payload.userId.');
  const fixedTags = tags === undefined || typeof tags === 'function' ? undefined : checkTags(`tags in ${label}`, tags);
  const lineage = parseLineage(options, label);
  const isRecurring = RECURRENCE_OPTIONS.some(
    (option) => options[option] !== undefined && !(option === 'timezone' && options.window),
  );
  const recurrence = isRecurring ? parseRecurrence(options, label) : undefined;
  const own = {
    name,
    version: lineage.version,
    limit: limit === undefined ? null : parseLimit(`limit in ${label}`, limit),
  };
  return {
    Class,
    label,
    names: [...new Set([name, ...lineage.formerNames])],
    isContract,
    policy: applyOptions(
      { ...DEFAULT_POLICY, ...own },
      withZone(options, recurrence?.timezone ?? options.timezone),
      label,
    ),
    schema,
    lineage,
    tagsOf: typeof tags === 'function' ? tags : fixedTags && ((): string[] => fixedTags),
    keyOf: key,
    keyRules: parseKeyRules(DEFAULT_KEY_RULES, options, label),
    groupOf: limit?.by,
    expires: expires === undefined ? undefined : { delay: parseDuration(`expires in ${label}`, expires) },
    recurrence,
  };
}
