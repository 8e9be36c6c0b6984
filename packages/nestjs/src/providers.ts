import type { InjectionToken } from '@nestjs/common';
import { type ContextId, ModuleRef, type ModulesContainer } from '@nestjs/core';

export type NestModule = NonNullable<ReturnType<ModulesContainer['get']>>;

export interface Provider {
  /** False for one that is request-scoped or transient, or that injects such a one. Each run then has its own. */
  readonly isShared: boolean;
  get(): unknown;
  resolve(contextId: ContextId): Promise<unknown>;
}

/** Finds providers in a Nest app that has been built. */
export class Providers {
  constructor(private readonly modules: ModulesContainer) {}

  get tokens(): InjectionToken[] {
    return [...this.modules.values()].flatMap(({ providers }) => [...providers.keys()]);
  }

  /** Where several modules provide a token, the host's own counts, then one that it imports, then a global one. */
  find(token: InjectionToken, host: NestModule | undefined): Provider | undefined {
    const all = [...this.modules.values()];
    const exporting = [...(host?.imports ?? []), ...all.filter(({ isGlobal }) => isGlobal)].filter(({ exports }) =>
      exports.has(token),
    );
    const owner = [...(host ? [host] : []), ...exporting, ...all].find(({ providers }) => providers.has(token));
    const wrapper = owner?.providers.get(token);
    if (!owner || !wrapper) return undefined;
    const moduleRef = moduleRefOf(owner);
    return {
      isShared: wrapper.isDependencyTreeStatic() && !wrapper.isTransient,
      get: () => moduleRef.get(token, { strict: true }),
      resolve: (contextId) => moduleRef.resolve(token, contextId, { strict: true }),
    };
  }

  /** Makes `request` what `@Inject(REQUEST)` gives in that context. */
  registerRequest(request: object, contextId: ContextId): void {
    const [any] = this.modules.values();
    if (any) moduleRefOf(any).registerRequestByContextId(request, contextId);
  }
}

function moduleRefOf(module: NestModule): ModuleRef {
  return module.getProviderByKey(ModuleRef).instance as ModuleRef;
}
