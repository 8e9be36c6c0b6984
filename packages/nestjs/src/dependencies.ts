import type { ForwardReference, InjectionToken, Type } from '@nestjs/common';
import type { NestInjector } from './providers.ts';

export interface Dependency {
  /** The index of a constructor's parameter, or the name of a property. */
  readonly place: number | string | symbol;
  /** Undefined where the compiler has recorded no class. */
  readonly token: InjectionToken | undefined;
  readonly isOptional: boolean;
}

/** What TypeScript records for an interface, a primitive or a class that is not loaded yet. */
const NOT_TOKENS: readonly unknown[] = [Object, String, Number, Boolean, Array, Function];

/** What a class injects, as Nest reads it from the metadata of TypeScript and of its own decorators. */
export function dependenciesOf(injector: NestInjector, Class: Type): Dependency[] {
  const [types, optional] = [injector.reflectConstructorParams(Class), injector.reflectOptionalParams(Class)];
  const parameters = Array.from({ length: Math.max(types.length, Class.length) }, (_, place) => ({
    place,
    token: tokenOf(types[place]),
    isOptional: optional.includes(place),
  }));
  const properties = injector
    .reflectProperties(Class)
    .map(({ key, name, isOptional }) => ({ place: key, token: tokenOf(name), isOptional: !!isOptional }));
  return [...parameters, ...properties];
}

function tokenOf(declared: unknown): InjectionToken | undefined {
  const token = typeof declared === 'object' ? (declared as ForwardReference).forwardRef() : declared;
  return NOT_TOKENS.includes(token) ? undefined : token;
}
