import type { DependencyContainer, InjectionToken } from 'tsyringe';

/** `Lifecycle.Singleton`. Naming the enum would load tsyringe in a process that only schedules. */
const SINGLETON = 1;

interface Registration {
  readonly provider: { readonly useValue?: unknown };
  readonly options: { readonly lifecycle: number };
  /** A singleton, once it is built. */
  readonly instance?: unknown;
}

/** tsyringe has no public way to ask for a token's lifecycle. So its version is pinned, and `scope.test.ts` covers these private members. */
interface Internals {
  readonly interceptors: Record<'preResolution' | 'postResolution', { has(token: InjectionToken): boolean }>;
  getRegistration(token: InjectionToken): Registration | null;
  resolveRegistration(registration: Registration, context: unknown): unknown;
}

/**
 * The child container of one run or hook. It is made when first needed, so a class that takes only
 * singletons and values does not pay for it.
 */
export class Scope {
  readonly #root: DependencyContainer & Internals;
  #child: DependencyContainer | undefined;

  constructor(root: DependencyContainer) {
    this.#root = root as DependencyContainer & Internals;
  }

  resolve<T>(token: InjectionToken<T>): T {
    const registration = this.#child ? null : this.#root.getRegistration(token);
    // Resolving makes a context and a map each time, only to give the same instance.
    const { preResolution, postResolution } = this.#root.interceptors;
    const isSingleton = registration?.options.lifecycle === SINGLETON;
    const isValue = !!registration && 'useValue' in registration.provider;
    const ready = isValue ? registration.provider.useValue : isSingleton ? registration.instance : undefined;
    if (ready !== undefined && !preResolution.has(token) && !postResolution.has(token)) return ready as T;
    return (isSingleton || isValue ? this.#root : this.container).resolve(token);
  }

  get container(): DependencyContainer {
    this.#child ??= this.#createChild();
    return this.#child;
  }

  dispose(): Promise<void> | undefined {
    return this.#child?.dispose() ?? undefined;
  }

  /** A singleton built by a child would be disposed with it, and would keep that run's scoped values. */
  #createChild(): DependencyContainer {
    const child = this.#root.createChildContainer() as DependencyContainer & Internals;
    const resolveHere = child.resolveRegistration.bind(child);
    child.resolveRegistration = (registration, context): unknown =>
      registration.options.lifecycle === SINGLETON
        ? this.#root.resolveRegistration(registration, context)
        : resolveHere(registration, context);
    return child;
  }
}
