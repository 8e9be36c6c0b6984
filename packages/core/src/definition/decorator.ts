import type { StandardSchemaV1 } from '@standard-schema/spec';
import { invalid, OperantError, show } from '../errors.ts';
import { checkKeys, checkName, checkTags } from '../input/checks.ts';
import { DEFAULT_POLICY, type Policy } from '../state/policy.ts';
import type { Input, OperationClass, Output, PayloadOf } from './operation.ts';
import { applyOptions, type LifeOptions, RUN_OPTIONS, type RunOptions } from './options.ts';

export interface OperationOptions<Schema = StandardSchemaV1> extends RunOptions, LifeOptions {
  /** What is stored to find the class again. It must stay the same when the class is renamed or minified. */
  name: string;
  /** Any Standard Schema, such as zod's, valibot's or arktype's. */
  payload?: Schema;
  /** Tags for every operation of the class, or a function of the payload that the producer calls. */
  tags?:
    | readonly string[]
    | ((payload: [Schema] extends [undefined] ? never : Output<NoInfer<Schema>>) => readonly string[]);
}

/** What `@operation` learns about a class. */
export interface Definition {
  readonly Class: OperationClass;
  /** How messages name the class. */
  readonly label: string;
  readonly policy: Policy;
  readonly schema: StandardSchemaV1 | undefined;
  readonly tagsOf: ((payload: unknown) => unknown) | undefined;
}

type Same<A, B> = [A, B] extends [B, A] ? true : false;
type SamePayload<A, B> = Same<[Input<A>, Output<A>, keyof Output<A>], [Input<B>, Output<B>, keyof Output<B>]>;

type CheckPayload<P, Schema> = [Schema] extends [undefined]
  ? [P] extends [StandardSchemaV1]
    ? 0 extends 1 & P
      ? unknown
      : { error: 'The class has a schema as its payload type. Pass that schema as the payload option.' }
    : unknown
  : SamePayload<P, Schema> extends true
    ? unknown
    : { error: 'The payload option differs from the payload type that the class gives to Operation<…>.' };

type CheckHook<Instance> = Instance extends { queue(): PromiseLike<unknown> }
  ? { error: 'queue() must be synchronous. Move what it awaits into run().' }
  : unknown;

type CheckLoad<Instance> = Instance extends { load(): infer Loaded }
  ? Instance extends { run: (loaded: NonNullable<Awaited<Loaded>>) => unknown }
    ? unknown
    : { error: 'run() must take what load() gives.' }
  : Instance extends { run: () => unknown }
    ? unknown
    : { error: 'The class needs a run(), which takes a parameter only if there is a load() to fill it.' };

type CheckAccepts<C extends OperationClass> = C extends { toPayload(object: never): infer Made }
  ? [Made] extends [PayloadOf<C>]
    ? unknown
    : { error: 'toPayload() must return the payload of the class.' }
  : unknown;

export type OperationDecorator<Schema> = <C extends OperationClass>(
  Class: C &
    CheckPayload<InstanceType<C>['~payload'], Schema> &
    CheckHook<InstanceType<C>> &
    CheckLoad<InstanceType<C>> &
    CheckAccepts<C>,
  context?: unknown,
) => C;

const DEFINITION = Symbol.for('operant.definition');
const CLASS_OPTIONS = ['name', 'payload', 'tags', ...RUN_OPTIONS, 'keep'];

/** Declares an operation. In plain JavaScript, call it: `operation({ name: 'x' })(class extends Operation {…})`. */
export function operation<Schema extends StandardSchemaV1 | undefined = undefined>(
  options: OperationOptions<Schema>,
): OperationDecorator<Schema> {
  checkKeys(
    typeof options?.name === 'string' && typeof options === 'object' ? `@operation of ${options.name}` : '@operation()',
    options,
    CLASS_OPTIONS,
  );
  return (Class) => {
    Object.defineProperty(Class, DEFINITION, {
      value: define(Class, options as unknown as OperationOptions),
      configurable: true,
    });
    return Class;
  };
}

function define(Class: OperationClass, options: OperationOptions): Definition {
  if (typeof Class !== 'function') throw invalid('The target of @operation', Class, 'must be a class.');
  const name = checkName(`name in @operation${Class.name && ` on ${Class.name}`}`, options.name);
  const label = Class.name || name;
  const prototype = (Class.prototype ?? {}) as Record<string, unknown>;
  const refuse = (problem: string): OperantError => new OperantError('INVALID_CLASS', `${label} ${problem}`);
  if (!('postpone' in prototype)) throw refuse('must extend Operation.');
  if (typeof prototype.run !== 'function') throw refuse('has no run() method. Add one: it is what a worker calls.');
  if (prototype.queue?.constructor.name === 'AsyncFunction') {
    throw refuse('has an async queue(), but the hook must be synchronous. Move what it awaits into run().');
  }
  const schema = options.payload;
  if (schema !== undefined && typeof schema?.['~standard']?.validate !== 'function') {
    throw invalid(
      `payload in ${label}`,
      schema,
      'must be a Standard Schema, such as one from zod, valibot or arktype.',
    );
  }
  const { tags } = options;
  const fixedTags = tags === undefined || typeof tags === 'function' ? undefined : checkTags(`tags in ${label}`, tags);
  const tagsOf = typeof tags === 'function' ? tags : fixedTags && ((): string[] => fixedTags);
  return { Class, label, schema, tagsOf, policy: applyOptions({ ...DEFAULT_POLICY, name }, options, label) };
}

/** A subclass does not inherit a definition: the two would share a name. */
export function findDefinition(Class: unknown): Definition | undefined {
  return typeof Class === 'function' && Object.hasOwn(Class, DEFINITION) ? Reflect.get(Class, DEFINITION) : undefined;
}

export function definitionOf(Class: unknown): Definition {
  const definition = findDefinition(Class);
  if (definition) return definition;
  const hint = Class === undefined ? 'Look for a circular import.' : "Put @operation({ name: '…' }) on the class.";
  throw new OperantError('INVALID_CLASS', `${show(Class)} is not an operation. ${hint}`);
}
