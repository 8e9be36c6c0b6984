import type { StandardSchemaV1 } from '@standard-schema/spec';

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
  ? InstanceType<C>['~result' & keyof InstanceType<C>]
  : Awaited<ReturnType<InstanceType<C>['run']>>;
