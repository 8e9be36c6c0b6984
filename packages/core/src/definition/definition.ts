import type { StandardSchemaV1 } from '@standard-schema/spec';
import { OperantError, show } from '../base/errors.ts';
import { checkChoice, checkKeys, checkName, checkTags } from '../base/input/checks.ts';
import { DEFAULT_POLICY } from '../model/policy.ts';
import type { ClassSettings } from '../ports/feature.ts';
import type { FeatureSet } from '../ports/feature-set.ts';
import type { BatchClassOptions } from './batch-options.ts';
import { defineBatch } from './batch-options.ts';
import { definedInThread } from './defined-in-thread.ts';
import type { ClassLimit, LimitClassOptions } from './limit-options.ts';
import { defineLimits } from './limit-options.ts';
import type { OperationClass } from './operation-class.ts';
import { applyOptions, type RetentionOptions, RUN_OPTIONS, type RunOptions } from './options.ts';
import { checkSchema } from './schema.ts';

/** The options of a class that belong to no feature. `Payload` is what the functions among them are given. */
export interface CoreClassOptions<Schema = StandardSchemaV1, Payload = unknown>
  extends RunOptions,
    RetentionOptions,
    LimitClassOptions<Payload>,
    BatchClassOptions<Payload> {
  /** What is stored to find the class again. It must stay the same when the class is renamed or minified. */
  name: string;
  /** Any Standard Schema, such as zod's, valibot's or arktype's. */
  payload?: Schema;
  /** Tags for every operation of the class, or a function of the payload that the producer calls. */
  tags?: readonly string[] | ((payload: Payload) => readonly string[]);
  /** Runs the class in a pool of worker threads, where it blocks no other run, and a timeout or a cancel really stops it. */
  isolate?: 'thread';
}

/** What `@operation` learns about a class. It also holds the settings that the features have added. */
export interface Definition extends ClassSettings {
  readonly Class: OperationClass;
  readonly hasOnFailure: boolean;
  readonly schema: StandardSchemaV1 | undefined;
  readonly tagsOf: ((payload: unknown) => unknown) | undefined;
  readonly limits: readonly ClassLimit[] | undefined;
  readonly batchOf: ((payload: unknown) => unknown) | undefined;
  /** For a class that runs in a thread, the file that defines it. */
  readonly threadFile: string | undefined;
}

/** A registered symbol, because a class from the CommonJS build can be run by the ESM one. */
const DEFINITION = Symbol.for('operant.definition');

/** Refuses a misspelt option. */
export function checkClassOptions(options: { name: string }, features: FeatureSet): void {
  const subject = typeof options === 'object' && options?.name ? `@operation of ${options.name}` : '@operation()';
  checkKeys(subject, options, [
    'name',
    'payload',
    'tags',
    ...RUN_OPTIONS,
    'keep',
    'limit',
    'batch',
    'isolate',
    ...features.classOptions,
  ]);
}

/** Checks a class and its options, and puts the definition on the class. `file` is added by `@operation`. */
export function defineClass(
  Class: OperationClass,
  options: CoreClassOptions & { file?: string },
  isContract: boolean,
  features: FeatureSet,
): void {
  const name = checkName(`name in @operation${Class.name && ` on ${Class.name}`}`, options.name);
  const label = (!isContract && Class.name) || name;
  const { payload: schema, tags } = options;
  checkSchema(`payload in ${label}`, schema);
  const fixedTags = tags === undefined || typeof tags === 'function' ? undefined : checkTags(`tags in ${label}`, tags);
  const hasOnFailure = typeof Class.prototype?.onFailure === 'function';
  const own = applyOptions({ ...DEFAULT_POLICY, name, hasOnFailure: hasOnFailure || undefined }, options, label);
  const batch = defineBatch(label, options);
  const { policy, limits } = defineLimits(label, batch ? { ...own, batch } : own, options.limit);
  if (options.isolate !== undefined) checkChoice(`isolate in ${label}`, options.isolate, ['thread']);
  const definition: Definition = {
    ...features.define({ label, names: [name], policy, isContract }, options),
    Class,
    hasOnFailure,
    schema,
    limits,
    batchOf: options.batch?.by,
    threadFile: options.isolate && (options.file ?? 'no file'),
    tagsOf: typeof tags === 'function' ? tags : fixedTags && ((): string[] => fixedTags),
  };
  if (!isContract) checkMethods(definition);
  if (!isContract) definedInThread()?.push(Class);
  Object.defineProperty(Class, DEFINITION, { value: definition, configurable: true });
}

function checkMethods({ Class, label, policy }: Definition): void {
  const prototype = (Class.prototype ?? {}) as Record<string, unknown>;
  const refuse = (problem: string): OperantError => new OperantError('INVALID_CLASS', `${label} ${problem}`);
  const isBatch = '~isBatch' in prototype;
  if (!isBatch && !('postpone' in prototype)) throw refuse('must extend Operation.');
  if (isBatch && !policy.batch)
    throw refuse("extends BatchOperation, and so needs the option batch: { size: 100, wait: '1m' }.");
  if (!isBatch && policy.batch)
    throw refuse('has the option batch, and so must extend BatchOperation, whose run() takes a list of items.');
  for (const method of isBatch ? ['queue', 'load'] : [])
    if (method in prototype)
      throw refuse(
        `has ${method}(), which is for one operation, but an instance of it serves a whole batch. Do that in run().`,
      );
  if (typeof prototype.run !== 'function') throw refuse('has no run() method. Add one: it is what a worker calls.');
  if (prototype.queue?.constructor.name === 'AsyncFunction') {
    throw refuse('has an async queue(), but the hook must be synchronous. Move what it awaits into run().');
  }
}

/** A subclass does not inherit a definition, because the two would share a name. */
export function findDefinition(Class: unknown): Definition | undefined {
  return typeof Class === 'function' && Object.hasOwn(Class, DEFINITION) ? Reflect.get(Class, DEFINITION) : undefined;
}

export function definitionOf(Class: unknown): Definition {
  const definition = findDefinition(Class);
  if (definition) return definition;
  const hint = Class === undefined ? 'Look for a circular import.' : "Put @operation({ name: '…' }) on the class.";
  throw new OperantError('INVALID_CLASS', `${show(Class)} is not an operation. ${hint}`);
}

/** For the test kit: has `Substitute` run in the place of a class, with that one's name, schema and options. */
export function standIn(Substitute: OperationClass, Class: OperationClass): OperationClass {
  const definition: Definition = { ...definitionOf(Class), Class: Substitute, isContract: false, hasOnFailure: false };
  return Object.defineProperty(Substitute, DEFINITION, { value: definition });
}
