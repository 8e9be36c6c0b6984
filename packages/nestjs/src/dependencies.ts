/** Reads what a class injects from the metadata of TypeScript and of Nest's decorators. */

import type { ForwardReference, InjectionToken } from '@nestjs/common';

export interface Dependency {
  /** The index of a constructor's parameter, or the name of a property. */
  readonly place: number | string | symbol;
  /** Undefined where the compiler has recorded no class. */
  readonly token: InjectionToken | undefined;
  readonly isOptional: boolean;
}

type Declared = InjectionToken | ForwardReference | undefined;

/** What TypeScript records for an interface, a primitive or a class that is not loaded yet. */
const NOT_TOKENS: readonly unknown[] = [Object, String, Number, Boolean, Array, Function];

export function dependenciesOf(Class: abstract new (...services: never[]) => unknown): Dependency[] {
  let owner: object | null = Class;
  while (owner && !Reflect.hasOwnMetadata('design:paramtypes', owner)) owner = Object.getPrototypeOf(owner);
  const ofConstructor = <T>(key: string): T[] => (owner && Reflect.getOwnMetadata(key, owner)) ?? [];
  const ofClass = <T>(key: string): T[] => Reflect.getMetadata(key, Class) ?? [];

  const types = ofConstructor<Declared>('design:paramtypes');
  const injected = ofConstructor<{ index: number; param: Declared }>('self:paramtypes');
  const parameters = Array.from({ length: Math.max(types.length, Class.length) }, (_, place) => ({
    place,
    token: tokenOf(injected.find(({ index }) => index === place)?.param ?? types[place]),
    isOptional: ofConstructor<number>('optional:paramtypes').includes(place),
  }));
  const properties = ofClass<{ key: string | symbol; type: Declared }>('self:properties_metadata').map(
    ({ key, type }) => ({
      place: key,
      token: tokenOf(type),
      isOptional: ofClass('optional:properties_metadata').includes(key),
    }),
  );
  return [...parameters, ...properties];
}

function tokenOf(declared: Declared): InjectionToken | undefined {
  const token = typeof declared === 'object' ? declared.forwardRef() : declared;
  return NOT_TOKENS.includes(token) ? undefined : token;
}
