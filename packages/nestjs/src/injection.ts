/**
 * Builds operations from Nest's providers. Operant builds a class synchronously, and Nest makes a request-scoped provider
 * asynchronously. So a middleware makes those before the class is built, and leaves them in the run's own container.
 */

import { ContextIdFactory } from '@nestjs/core';
import {
  BUILDERS,
  type Builders,
  definitionOf,
  type Middleware,
  OperantError,
  type OperationClass,
} from '@operant/core';
import { type DependencyContainer, container as globalContainer, type InjectionToken } from 'tsyringe';
import { type Dependency, dependenciesOf } from './dependencies.ts';
import type { NestModule, Provider, Providers } from './providers.ts';

type Plan = readonly (Dependency & { readonly provider: Provider | undefined })[];

/** The providers of one run that are not shared, in the order of its plan. Null outside a run. */
const OF_THIS_RUN = Symbol('the providers of this run');

export class NestInjection {
  readonly container: DependencyContainer = globalContainer.createChildContainer();
  readonly #plans = new Map<OperationClass, Plan>();
  readonly #byName: Map<string, OperationClass>;

  constructor(
    private readonly providers: Providers,
    private readonly hosts: Map<OperationClass, NestModule | undefined>,
  ) {
    this.#byName = new Map(
      [...hosts.keys()].flatMap((Class) => definitionOf(Class).names.map((name) => [name, Class] as const)),
    );
    this.container.register<Builders>(BUILDERS, { useValue: (Class) => this.#builderOf(Class as OperationClass) });
    this.container.register(OF_THIS_RUN, { useFactory: () => null });
    // Otherwise `use(Service)` would quietly make a second instance, outside Nest.
    for (const token of providers.tokens)
      this.container.register(token as InjectionToken, { useFactory: () => providers.find(token, undefined)?.get() });
  }

  /** It must be the innermost. */
  readonly middleware: Middleware = (context, next) => {
    const Class = this.#byName.get(context.name);
    const plan = Class && this.hosts.has(Class) ? this.#planOf(Class) : [];
    if (plan.every(({ provider }) => provider?.isShared ?? true)) return next();
    const contextId = ContextIdFactory.create();
    this.providers.registerRequest(context, contextId);
    const resolving = plan.map(async ({ provider }) =>
      provider?.isShared === false ? [await provider.resolve(contextId)] : [],
    );
    return Promise.all(resolving).then((made) => {
      context.container.register(OF_THIS_RUN, { useValue: made });
      return next();
    });
  };

  /** For a class that a test has faked, whose providers need not exist. */
  forget(Class: OperationClass): void {
    this.hosts.delete(Class);
  }

  check(): void {
    for (const Class of this.hosts.keys()) this.#planOf(Class);
  }

  #builderOf(Class: OperationClass): ReturnType<Builders> {
    const plan = this.#planOf(Class);
    const hasScoped = plan.some(({ provider }) => provider?.isShared === false);
    return (scope) => {
      const made = hasScoped ? scope.resolve<unknown[][] | null>(OF_THIS_RUN) : null;
      const values = plan.map(({ provider, token }, index) => {
        if (provider?.isShared !== false) return provider?.get();
        return made ? made[index]?.[0] : unusableInHook(Class, token);
      });
      const Built = Class as unknown as new (...services: unknown[]) => object;
      const instance = new Built(...values.filter((_, index) => typeof plan[index]?.place === 'number'));
      for (const [index, { place, provider }] of plan.entries())
        if (typeof place !== 'number' && provider) Reflect.set(instance, place, values[index]);
      return instance;
    };
  }

  #planOf(Class: OperationClass): Plan {
    const withProvider = (dependency: Dependency): Plan[number] => {
      const provider = dependency.token && this.providers.find(dependency.token, this.hosts.get(Class));
      if (provider || dependency.isOptional) return { ...dependency, provider: provider || undefined };
      throw missingProvider(Class, dependency);
    };
    const plan = this.#plans.get(Class) ?? dependenciesOf(Class).map(withProvider);
    this.#plans.set(Class, plan);
    return plan;
  }
}

function nameOf(token: Dependency['token']): string {
  return typeof token === 'function' ? token.name : String(token);
}

function missingProvider(Class: OperationClass, { place, token }: Dependency): OperantError {
  const where =
    typeof place === 'number' ? `Parameter ${place + 1} of the constructor` : `The property ${String(place)}`;
  const problem = token
    ? `needs ${nameOf(token)}, which no module provides. Add that to the providers of the module that has the forFeature()`
    : 'has no class as its type, or one that is imported with "import type" or in a cycle. Mark it with @Inject(token), and compile with emitDecoratorMetadata';
  return new OperantError('INVALID_CLASS', `${where} of ${definitionOf(Class).label} ${problem}.`);
}

/** The Operator builds the class for `queue()` too, where there is no run. */
function unusableInHook(Class: OperationClass, token: Dependency['token']): object {
  const refuse = (): never => {
    const message = `${nameOf(token)} lives for one run, so ${definitionOf(Class).label} cannot use it in queue(), or in its constructor if it has that hook. Use it in run().`;
    throw new OperantError('INVALID_CLASS', message);
  };
  return new Proxy({}, { get: refuse, set: refuse });
}
