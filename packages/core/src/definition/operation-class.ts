import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Stored } from '../base/values/stored-type.ts';

/** What `schedule` takes, for a schema or a plain type. */
export type Input<P> = [P] extends [StandardSchemaV1<infer In, unknown>] ? In : P;
/** What `this.payload` is. */
export type Output<P> = [P] extends [StandardSchemaV1<unknown, infer Out>] ? Out : P;

/** A subclass of `Operation`. */
export type OperationClass = new (
  ...services: never[]
) => { readonly '~payload': unknown; run(loaded: never): unknown };

export type PayloadOf<C extends OperationClass> = Input<InstanceType<C>['~payload']>;
export type ResultOf<C extends OperationClass> = '~result' extends keyof InstanceType<C>
  ? Stored<InstanceType<C>['~result' & keyof InstanceType<C>]>
  : Stored<Awaited<ReturnType<InstanceType<C>['run']>>>;

/** By name, the schemas of the messages that a class takes. */
export type MessagesOf<C extends OperationClass> =
  InstanceType<C> extends { readonly '~messages': infer Messages } ? Messages : Record<string, StandardSchemaV1>;
