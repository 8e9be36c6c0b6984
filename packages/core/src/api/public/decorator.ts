import type { StandardSchemaV1 } from '@standard-schema/spec';
import { FEATURE_RULES } from '../../app.ts';
import { callerOf } from '../../base/caller.ts';
import { invalid } from '../../base/errors.ts';
import type { Stored } from '../../base/values/stored-type.ts';
import { checkClassOptions, defineClass, findDefinition } from '../../definition/definition.ts';
import type {
  Input,
  MessagesOf,
  OperationClass,
  Output,
  PayloadOf,
  ResultOf,
} from '../../definition/operation-class.ts';
import type { MessageSchemas } from '../../features/workflows/index.ts';
import type { OperationOptions } from './options.ts';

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

/** A class need not state its messages as a type. If it does, they must be those of the option. */
type CheckMessages<Stated, Given> = string extends keyof Stated
  ? unknown
  : Same<Stated, Given> extends true
    ? unknown
    : { error: 'The messages option differs from the type that the class gives to Operation<…, …>.' };

type CheckHook<Instance> = Instance extends { queue(): PromiseLike<unknown> }
  ? { error: 'queue() must be synchronous. Move what it awaits into run().' }
  : unknown;

type CheckLoad<Instance> = '~isBatch' extends keyof Instance
  ? unknown
  : Instance extends { load(): infer Loaded }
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
export interface Contract<Schema, Result, Messages = MessageSchemas> {
  /** Lets it stand wherever a class does. It cannot really be built. */
  new (): {
    readonly '~payload': [Schema] extends [undefined] ? undefined : Schema;
    readonly '~messages': Messages;
    run(): Result;
  };
  readonly options: OperationOptions<Schema, Messages>;
  /** States the type of the result. */
  returning<Stated>(): Contract<Schema, Stated, Messages>;
}

type CheckResult<C extends OperationClass, Result> = unknown extends Result
  ? unknown
  : [ResultOf<C>] extends [Stored<Result>]
    ? unknown
    : { error: 'run() does not return the result that the contract states.' };

export type OperationDecorator<Schema, Result = unknown, Messages = MessageSchemas> = <C extends OperationClass>(
  Class: C &
    CheckResult<C, Result> &
    CheckPayload<InstanceType<C>['~payload'], Schema> &
    CheckMessages<MessagesOf<C>, Messages> &
    CheckHook<InstanceType<C>> &
    CheckLoad<InstanceType<C>> &
    CheckAccepts<C>,
  context?: unknown,
) => C;

/** Declares an operation. In plain JavaScript, call it: `operation({ name: 'x' })(class extends Operation {…})`. */
export function operation<Schema, Result, Messages>(
  contract: Contract<Schema, Result, Messages>,
): OperationDecorator<Schema, Result, Messages>;
export function operation<
  Schema extends StandardSchemaV1 | undefined = undefined,
  Messages extends MessageSchemas = MessageSchemas,
>(options: OperationOptions<Schema, Messages>): OperationDecorator<Schema, unknown, Messages>;
export function operation(
  given: OperationOptions | Contract<StandardSchemaV1, unknown>,
): (Class: OperationClass) => OperationClass {
  const options = findDefinition(given)?.isContract
    ? (given as Contract<StandardSchemaV1, unknown>).options
    : (given as OperationOptions);
  checkClassOptions(options, FEATURE_RULES);
  const located = options.isolate === undefined ? options : { ...options, file: callerOf(operation).file };
  return (Class) => {
    if (typeof Class !== 'function') throw invalid('The target of @operation', Class, 'must be a class.');
    defineClass(Class, located, false, FEATURE_RULES);
    return Class;
  };
}

/** Declares a contract, which `@operation(contract)` puts on a class and a client schedules by. */
export function contract<
  Schema extends StandardSchemaV1 | undefined = undefined,
  Messages extends MessageSchemas = MessageSchemas,
>(options: OperationOptions<Schema, Messages>): Contract<Schema, unknown, Messages> {
  checkClassOptions(options, FEATURE_RULES);
  const made = Object.assign(class {}, { options, returning: (): unknown => made }) as unknown as Contract<
    Schema,
    unknown,
    Messages
  >;
  defineClass(made, options as unknown as OperationOptions, true, FEATURE_RULES);
  return made;
}
