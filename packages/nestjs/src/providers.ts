import { type InjectionToken, Scope, type Type } from '@nestjs/common';
import { type ContextId, ModuleRef, type ModulesContainer } from '@nestjs/core';

export type NestModule = NonNullable<ReturnType<ModulesContainer['get']>>;
export type NestInjector = ModuleRef['injector'];
type Wrapper = ReturnType<NestModule['getProviderByKey']>;

export interface Provider {
  /** False for one that is request-scoped or transient, or that injects such a one. Each run then has its own. */
  readonly isShared: boolean;
  get(): unknown;
}

/** What the providers of one module can inject. Nest's own injector says which those are, so the rules are Nest's. */
export class ModuleProviders {
  readonly #moduleRef: ModuleRef;

  /** The app must have been built. */
  constructor(private readonly host: NestModule) {
    this.#moduleRef = moduleRefOf(host);
  }

  get injector(): NestInjector {
    // biome-ignore lint/complexity/useLiteralKeys: the member is protected, and no public one looks a token up as injection does.
    return this.#moduleRef['injector'];
  }

  async find(token: InjectionToken): Promise<Provider | undefined> {
    const { host } = this;
    const found = await this.injector
      .lookupComponent(
        host.providers as Map<string, Wrapper>,
        host,
        { name: token as string },
        this.#wrapperOf({ name: 'an operation' }),
      )
      .catch(() => undefined);
    if (!found) return undefined;
    const owner = found.host ?? host;
    return { isShared: isShared(found), get: () => moduleRefOf(owner).get(token, { strict: true }) };
  }

  /**
   * Gives a function that has Nest make these providers for one run, with `request` as what `@Inject(REQUEST)` gives. They
   * are injected into a class that has the operation's name, which is what `INQUIRER` tells them.
   */
  perRun(
    name: string,
    tokens: readonly InjectionToken[],
  ): (contextId: ContextId, request: object) => Promise<unknown[]> {
    const Receiver: Type<{ values: unknown[] }> = class {
      readonly values: unknown[];
      constructor(...values: unknown[]) {
        this.values = values;
      }
    };
    Object.defineProperty(Receiver, 'name', { value: name });
    Reflect.defineMetadata('design:paramtypes', tokens, Receiver);
    const instance = Object.create(Receiver.prototype);
    const wrapper = this.#wrapperOf({ name, token: Receiver, metatype: Receiver, scope: Scope.REQUEST, instance });
    const wrappers = new Map([[Receiver, wrapper]]);
    // Nest makes a request-scoped controller in this way.
    return async (contextId, request) => {
      this.#moduleRef.registerRequestByContextId(request, contextId);
      return (await this.injector.loadPerContext(instance, this.host, wrappers, contextId, wrapper)).values;
    };
  }

  /** Nest does not export this class. */
  #wrapperOf(options: object): Wrapper {
    return Reflect.construct(this.host.getProviderByKey(ModuleRef).constructor, [{ ...options, host: this.host }]);
  }
}

export function isShared(wrapper: Wrapper): boolean {
  return wrapper.isDependencyTreeStatic() && !wrapper.isTransient;
}

function moduleRefOf(module: NestModule): ModuleRef {
  return module.getProviderByKey(ModuleRef).instance as ModuleRef;
}
