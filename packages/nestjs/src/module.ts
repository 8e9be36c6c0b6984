import type { DynamicModule, FactoryProvider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { checkKeys, definitionOf, invalid, OperantError, type OperationClass } from '@operant/core';
import { createApp } from './app.ts';
import { dashboardModule } from './dashboard.ts';
import { lifecycleModule } from './lifecycle.ts';
import type {
  NestDashboardOptions,
  OperantModuleAsyncOptions,
  OperantModuleOptions,
  TestKitOptions,
} from './options.ts';
import { APP, FEATURE, OPTIONS, Operant, TEST_KIT } from './tokens.ts';

class OperantFeatureModule {}

const NEEDS_ROOT: FactoryProvider<void> = {
  provide: Symbol('the check for forRoot'),
  inject: [{ token: OPTIONS, optional: true }],
  useFactory(options: unknown): void {
    if (!options)
      throw new OperantError(
        'INVALID_CONFIG',
        'OperantModule.forFeature() needs OperantModule.forRoot() in the root module.',
      );
  },
};

// biome-ignore lint/complexity/noStaticOnlyClass: a Nest module is a class.
export class OperantModule {
  /** Import it once, in the root module. `Operant` can then be injected anywhere. */
  static forRoot({
    dashboard,
    ...options
  }: OperantModuleOptions & { dashboard?: NestDashboardOptions } = {}): DynamicModule {
    return OperantModule.forRootAsync({ dashboard, useFactory: () => options });
  }

  static forRootAsync(options: OperantModuleAsyncOptions): DynamicModule {
    checkKeys('forRootAsync()', options, ['useFactory', 'inject', 'imports', 'dashboard']);
    const { useFactory, inject, imports = [], dashboard } = options;
    if (typeof useFactory !== 'function')
      throw invalid('useFactory', useFactory, 'must be a function that gives the options.');
    return {
      module: OperantModule,
      global: true,
      imports: [...imports, lifecycleModule(), ...(dashboard ? [dashboardModule(dashboard)] : [])],
      providers: [
        { provide: OPTIONS, useFactory, inject },
        { provide: TEST_KIT, useFactory: () => null },
        { provide: Operant, useFactory: createApp, inject: [OPTIONS, TEST_KIT, ModulesContainer] },
        { provide: APP, useFactory: (app: Operant) => app, inject: [Operant] },
      ],
      exports: [Operant, OPTIONS, TEST_KIT],
    };
  }

  /** Adds operations to the app. Import it in the module that has, or imports, the providers that they inject. */
  static forFeature(operations: readonly OperationClass[]): DynamicModule {
    if (!Array.isArray(operations)) throw invalid('forFeature()', operations, 'takes a list of classes.');
    for (const Class of operations) definitionOf(Class);
    return {
      module: OperantFeatureModule,
      providers: [{ provide: FEATURE, useFactory: () => operations }, NEEDS_ROOT],
    };
  }
}

/** What `Test.createTestingModule` gives. It is described here, so that `@nestjs/testing` need not be installed. */
interface TestingModuleBuilder {
  overrideProvider(token: unknown): { useValue(value: unknown): unknown };
}

/** Makes `Operant` a `TestApp` in a testing module. It then connects to nothing, and starts no Operator or worker. */
export function useTestKit<Builder extends TestingModuleBuilder>(
  builder: Builder,
  options: TestKitOptions = {},
): Builder {
  checkKeys('useTestKit()', options, ['now', 'fakes']);
  builder.overrideProvider(TEST_KIT).useValue(options);
  return builder;
}
