import type { DependencyContainer, InjectionToken } from 'tsyringe';
import { OperantError } from '../../base/errors.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { Scope } from './scope.ts';

type Constructor = new (...services: never[]) => object;
/** A class, and how messages name it. */
type Injectable = { readonly Class: Constructor; readonly label: string };
type Build = (scope: Scope) => object;
type Tsyringe = typeof import('./tsyringe.ts');

/** A container that has this token builds the classes in its own way, as that of `operant/nestjs` does. Its value is a promise of `Builders`. */
export const BUILDERS: symbol = Symbol.for('operant.builders');
/** Throws for a class that it cannot build. */
export type Builders = (Class: Constructor) => Build;

/** What `@inject` and its kin leave for a parameter. */
interface Descriptor {
  readonly token: InjectionToken;
  readonly multiple?: boolean;
  readonly isOptional?: boolean;
  readonly transform?: unknown;
}

/** What TypeScript records for an interface, a primitive or a class that is not loaded yet. */
const NOT_TOKENS: readonly unknown[] = [undefined, Object, String, Number, Boolean, Array, Function];

/** Builds users' classes. Only Operators and workers load it. */
export class Injector {
  readonly #builds = new Map<Injectable, Build>();

  private constructor(
    private readonly tsyringe: Tsyringe,
    readonly container: DependencyContainer,
    private readonly builders: Builders | undefined,
  ) {}

  static async load(given: DependencyContainer | undefined): Promise<Injector> {
    const tsyringe = await import('./tsyringe.ts');
    const container = given ?? tsyringe.container;
    const builders = container.isRegistered(BUILDERS)
      ? await container.resolve<Promise<Builders>>(BUILDERS)
      : undefined;
    return new Injector(tsyringe, container, builders);
  }

  /** Throws if the class's constructor cannot be injected. */
  builderOf(definition: Injectable): Build {
    let build = this.#builds.get(definition);
    if (!build) {
      build = this.#plan(definition);
      this.#builds.set(definition, build);
    }
    return build;
  }

  #plan(definition: Injectable): Build {
    if (this.builders) return this.builders(definition.Class);
    const owner = constructorOwner(definition.Class);
    const parameters = parametersOf(owner, definition.label);
    const Class = definition.Class as new (...services: unknown[]) => object;
    if (parameters.every(({ multiple, isOptional, transform }) => !multiple && !isOptional && !transform)) {
      return (scope) => new Class(...parameters.map(({ token }) => scope.resolve(token)));
    }
    Reflect.defineMetadata('injectionTokens', Reflect.getOwnMetadata('injectionTokens', owner), Class);
    this.tsyringe.injectable()(Class);
    return (scope) => scope.container.resolve(Class);
  }
}

/** The class, or the nearest ancestor, that declares the constructor. */
function constructorOwner(Class: Constructor): Constructor {
  const parent = Object.getPrototypeOf(Class) as Constructor;
  const declares =
    Reflect.hasOwnMetadata('design:paramtypes', Class) ||
    Class.length > 0 ||
    // Compilers write a constructor that forwards its arguments, for classes that only have fields.
    /\bconstructor\s*\(\s*\)\s*\{\s*(?!\s|super\(\.\.\.arguments\))/.test(Function.prototype.toString.call(Class));
  return declares || parent === Function.prototype ? Class : constructorOwner(parent);
}

function parametersOf(owner: Constructor, label: string): Descriptor[] {
  const types: unknown[] = Reflect.getOwnMetadata('design:paramtypes', owner) ?? [];
  const injected: Record<number, Descriptor> = Reflect.getOwnMetadata('injectionTokens', owner) ?? {};
  const count = Math.max(owner.length, types.length, ...Object.keys(injected).map((index) => Number(index) + 1));
  const parameters: Descriptor[] = [];
  for (let index = 0; index < count; index++) {
    const parameter = injected[index] ?? { token: types[index] as InjectionToken };
    if (!NOT_TOKENS.includes(parameter.token)) parameters.push(parameter);
    // A parameter with a default value may do without a token.
    else if (index >= owner.length) break;
    else throw notInjectable(label, owner, index, types.length > 0);
  }
  return parameters;
}

function notInjectable(label: string, owner: Constructor, index: number, hasMetadata: boolean): OperantError {
  const inherited = owner.name && owner.name !== label ? `, inherited from ${owner.name},` : '';
  const cause = hasMetadata
    ? 'its type is not a class, or is imported with "import type" or in a cycle. Mark it with @inject(token)'
    : 'there is no decorator metadata (tsx, esbuild and standard decorators emit none, and a base class needs @injectable()). ' +
      'Turn on experimentalDecorators and emitDecoratorMetadata';
  const message = `Parameter ${index + 1} of the constructor of ${label}${inherited} cannot be injected: ${cause}, or use a field instead: users = use(Users).`;
  return new OperantError('INVALID_CLASS', message);
}

/** tsyringe's own message does not say what to do. */
export function explainInjection(label: string, error: unknown): unknown {
  const service = /TypeInfo not known for "(.*)"/.exec(describeThrown(error).message)?.[1];
  if (service === undefined) return error;
  const message = `${label} needs ${service}, whose constructor has parameters that cannot be injected. Register ${service} in the container, or mark it @injectable() and compile with emitDecoratorMetadata.`;
  return new OperantError('INVALID_CLASS', message, { cause: error });
}
