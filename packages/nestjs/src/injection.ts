/**
 * Builds operations from Nest's providers. Operant builds a class synchronously, and Nest makes a request-scoped provider
 * asynchronously. So a middleware makes those before the class is built, and leaves them in the run's own container.
 */

import type { Type } from '@nestjs/common';
import { ContextIdFactory, type ModulesContainer } from '@nestjs/core';
import {
  BUILDERS,
  type Builders,
  defined,
  definitionOf,
  Lazy,
  type Middleware,
  OperantError,
  type OperationClass,
} from '@operant/core';
import { type DependencyContainer, container as globalContainer, type InjectionToken } from 'tsyringe';
import { type Dependency, dependenciesOf } from './dependencies.ts';
import { isShared, ModuleProviders, type NestModule, type Provider } from './providers.ts';

type Token = NonNullable<Dependency['token']>;

/** How one class is built. */
interface Plan {
  readonly dependencies: readonly (Dependency & { readonly provider: Provider | undefined })[];
  /** Those of them that are not shared, and what makes them for a run. */
  readonly perRun: readonly Dependency[];
  readonly make: ReturnType<ModuleProviders['perRun']>;
}

/** The providers of one run that are not shared, in the order of `perRun`. Null outside a run. */
const OF_THIS_RUN = Symbol('the providers of this run');

export class NestInjection {
  readonly container: DependencyContainer = globalContainer.createChildContainer();
  readonly #plans = new Map<OperationClass, Plan>();
  /** By module, the shared providers that it sees. `use()` cannot wait for Nest's lookup, so they are found beforehand. */
  readonly #visible = new Map<NestModule, Map<Token, Provider | undefined>>();
  readonly #planning = new Lazy(() => this.#planAll());
  readonly #byName: Map<string, OperationClass>;
  /** The class whose constructor is running. */
  #building: OperationClass | undefined;

  /** `hosts` has the module of each class. Middleware resolves as `root` does. */
  constructor(
    private readonly modules: ModulesContainer,
    private readonly root: NestModule,
    private readonly hosts: Map<OperationClass, NestModule>,
  ) {
    this.#byName = new Map(
      [...hosts.keys()].flatMap((Class) => definitionOf(Class).names.map((name) => [name, Class] as const)),
    );
    const builders: Builders = (Class) => this.#builderOf(Class as OperationClass);
    this.container.register(BUILDERS, { useFactory: () => this.check().then(() => builders) });
    this.container.register(OF_THIS_RUN, { useFactory: () => null });
    // Otherwise `use(Service)` would quietly make a second instance, outside Nest.
    for (const { providers } of modules.values())
      for (const token of providers.keys())
        this.container.register(token as InjectionToken, { useFactory: () => this.#use(token) });
  }

  /** It must be the innermost. */
  readonly middleware: Middleware = (context, next) => {
    const Class = this.#byName.get(context.name);
    const plan = Class && this.#plans.get(Class);
    if (!plan?.perRun.length) return next();
    return plan.make(ContextIdFactory.create(), context).then((made) => {
      context.container.register(OF_THIS_RUN, { useValue: made });
      return next();
    });
  };

  /** For a class that a test has faked, whose providers need not exist. */
  forget(Class: OperationClass): void {
    this.hosts.delete(Class);
  }

  /** Rejects if a class injects what its module cannot. Nest must have built all its providers. */
  check(): Promise<void> {
    return this.#planning.get();
  }

  async #planAll(): Promise<void> {
    const exported = [...this.modules.values()].flatMap(({ providers, exports }) =>
      [...providers].filter(([token]) => exports.has(token)),
    );
    for (const host of new Set([this.root, ...this.hosts.values()])) {
      const [own, visible] = [new ModuleProviders(host), new Map<Token, Provider | undefined>()];
      for (const [token, wrapper] of [...host.providers, ...exported])
        if (isShared(wrapper) && !visible.has(token)) visible.set(token, await own.find(token));
      this.#visible.set(host, visible);
    }
    for (const [Class, host] of this.hosts) this.#plans.set(Class, await planOf(Class, new ModuleProviders(host)));
  }

  #use(token: Token): unknown {
    const host = (this.#building && this.hosts.get(this.#building)) ?? this.root;
    const provider = this.#visible.get(host)?.get(token);
    if (provider?.isShared) return provider.get();
    const message = `${nameOf(token)} cannot be resolved here, because ${host.name} neither provides nor imports it as a singleton. Export it from its module and import that. Inject a request-scoped or transient provider in the constructor.`;
    throw new OperantError('INVALID_CLASS', message);
  }

  /** A fake of the test kit has no plan, and injects nothing. */
  #builderOf(Class: OperationClass): ReturnType<Builders> {
    const { dependencies = [], perRun = [] } = this.#plans.get(Class) ?? {};
    return (scope) => {
      const made = perRun.length > 0 ? scope.resolve<unknown[] | null>(OF_THIS_RUN) : null;
      const values = dependencies.map((dependency) => {
        if (dependency.provider?.isShared !== false) return dependency.provider?.get();
        return made ? made[perRun.indexOf(dependency)] : unusableInHook(Class, dependency.token);
      });
      const instance = this.#construct(
        Class,
        values.filter((_, index) => typeof dependencies[index]?.place === 'number'),
      );
      for (const [index, { place, provider }] of dependencies.entries())
        if (typeof place !== 'number' && provider) Reflect.set(instance, place, values[index]);
      return instance;
    };
  }

  #construct(Class: OperationClass, parameters: readonly unknown[]): object {
    const outer = this.#building;
    this.#building = Class;
    try {
      return Reflect.construct(Class, parameters);
    } finally {
      this.#building = outer;
    }
  }
}

async function planOf(Class: OperationClass, providers: ModuleProviders): Promise<Plan> {
  const dependencies: Plan['dependencies'][number][] = [];
  for (const dependency of dependenciesOf(providers.injector, Class as unknown as Type)) {
    const provider = dependency.token === undefined ? undefined : await providers.find(dependency.token);
    if (!provider && !dependency.isOptional) throw missingProvider(Class, dependency);
    dependencies.push({ ...dependency, provider });
  }
  const perRun = dependencies.filter(({ provider }) => provider?.isShared === false);
  return {
    dependencies,
    perRun,
    make: providers.perRun(
      Class.name,
      perRun.map(({ token }) => defined(token)),
    ),
  };
}

function nameOf(token: Dependency['token']): string {
  return typeof token === 'function' ? token.name : String(token);
}

function missingProvider(Class: OperationClass, { place, token }: Dependency): OperantError {
  const where =
    typeof place === 'number' ? `Parameter ${place + 1} of the constructor` : `The property ${String(place)}`;
  const problem = token
    ? `needs ${nameOf(token)}, which the module that has its forFeature() neither provides nor imports. Add it to the providers there, or export it from its own module and import that`
    : 'has no class as its type, or one that is imported with "import type" or in a cycle. Mark it with @Inject(token), or compile with emitDecoratorMetadata';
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
