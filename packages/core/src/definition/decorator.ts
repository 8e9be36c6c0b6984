import type { StandardSchemaV1 } from '@standard-schema/spec';
import { invalid, OperantError, show } from '../errors.ts';
import { checkKeys } from '../input/checks.ts';
import { CLASS_OPTIONS, type Definition, define, type OperationOptions } from './definition.ts';
import type { Input, OperationClass, Output, PayloadOf, ResultOf } from './operation.ts';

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

/** What a producer must know of a class, without its code: the name, the schema, the options and the result's type. */
export interface Contract<Schema, Result> {
  /** Lets it stand wherever a class does. It cannot really be built. */
  new (): { readonly '~payload': [Schema] extends [undefined] ? undefined : Schema; run(): Result };
  readonly options: OperationOptions<Schema>;
  /** States the type of the result. */
  returning<Stated>(): Contract<Schema, Stated>;
}

type CheckResult<C extends OperationClass, Result> = unknown extends Result
  ? unknown
  : [ResultOf<C>] extends [Result]
    ? unknown
    : { error: 'run() does not return the result that the contract states.' };

export type OperationDecorator<Schema, Result = unknown> = <C extends OperationClass>(
  Class: C &
    CheckResult<C, Result> &
    CheckPayload<InstanceType<C>['~payload'], Schema> &
    CheckHook<InstanceType<C>> &
    CheckLoad<InstanceType<C>> &
    CheckAccepts<C>,
  context?: unknown,
) => C;

const DEFINITION = Symbol.for('operant.definition');

/** Declares an operation. In plain JavaScript, call it: `operation({ name: 'x' })(class extends Operation {…})`. */
export function operation<Schema, Result>(contract: Contract<Schema, Result>): OperationDecorator<Schema, Result>;
export function operation<Schema extends StandardSchemaV1 | undefined = undefined>(
  options: OperationOptions<Schema>,
): OperationDecorator<Schema>;
export function operation(
  given: OperationOptions | Contract<StandardSchemaV1, unknown>,
): (Class: OperationClass) => OperationClass {
  const options = findDefinition(given)?.isContract
    ? (given as Contract<StandardSchemaV1, unknown>).options
    : (given as OperationOptions);
  checkOptions(options);
  return (Class) => {
    if (typeof Class !== 'function') throw invalid('The target of @operation', Class, 'must be a class.');
    const definition = define(Class, options, false);
    checkClass(definition);
    return Object.defineProperty(Class, DEFINITION, { value: definition, configurable: true });
  };
}

/** Declares a contract, which `@operation(contract)` puts on a class and a client schedules by. */
export function contract<Schema extends StandardSchemaV1 | undefined = undefined>(
  options: OperationOptions<Schema>,
): Contract<Schema, unknown> {
  checkOptions(options);
  const made = Object.assign(class {}, { options, returning: (): unknown => made }) as unknown as Contract<
    Schema,
    unknown
  >;
  return Object.defineProperty(made, DEFINITION, { value: define(made, options as unknown as OperationOptions, true) });
}

function checkOptions(options: { name: string }): void {
  checkKeys(
    typeof options === 'object' && options?.name ? `@operation of ${options.name}` : '@operation()',
    options,
    CLASS_OPTIONS,
  );
}

function checkClass({ Class, label }: Definition): void {
  const prototype = (Class.prototype ?? {}) as Record<string, unknown>;
  const refuse = (problem: string): OperantError => new OperantError('INVALID_CLASS', `${label} ${problem}`);
  if (!('postpone' in prototype)) throw refuse('must extend Operation.');
  if (typeof prototype.run !== 'function') throw refuse('has no run() method. Add one: it is what a worker calls.');
  if (prototype.queue?.constructor.name === 'AsyncFunction') {
    throw refuse('has an async queue(), but the hook must be synchronous. Move what it awaits into run().');
  }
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
