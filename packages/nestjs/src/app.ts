import type { DynamicModule } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { type App, defined, definitionOf, OperantError, type OperationClass } from '@operant/core';
import { createOperant } from '@operant/operant';
import { isForCli } from './cli.ts';
import { NestInjection } from './injection.ts';
import { nestLogger } from './logger.ts';
import type { OperantModuleOptions, TestKitOptions } from './options.ts';
import type { NestModule } from './providers.ts';
import { FEATURE, OPTIONS } from './tokens.ts';

const checks = new WeakMap<App, () => Promise<void>>();

/** Rejects if an operation injects what its module cannot. Providers can be looked up only once Nest has built them all. */
export async function checkInjection(app: App): Promise<void> {
  await checks.get(app)?.();
}

export async function createApp(
  options: OperantModuleOptions,
  testKit: TestKitOptions | null,
  modules: ModulesContainer,
): Promise<App> {
  const { operator: _operator, worker: _worker, operations: own = [], ...appOptions } = options;
  for (const [option, advice] of Object.entries(MISPLACED))
    if (option in options)
      throw new OperantError('INVALID_CONFIG', `The options of OperantModule have ${option}. ${advice}`);
  const root = rootOf(modules);
  const hosts = new Map([...own.map((Class) => [Class, root] as const), ...featureOperations(modules)]);
  const operations = [...hosts.keys()];
  const inThread = operations.map(definitionOf).find(({ threadFile }) => threadFile);
  if (inThread && !testKit) {
    const message = `${inThread.label} has isolate: 'thread', but a thread has no Nest container. Run it in a worker that is made with createOperant().`;
    throw new OperantError('UNSUPPORTED', message);
  }

  const injection = new NestInjection(modules, root, hosts);
  const common = {
    operations,
    container: injection.container,
    middleware: [...(options.middleware ?? []), injection.middleware],
  };
  const fakes = [...(testKit?.fakes ?? [])];
  for (const pair of fakes) injection.forget(pair[0]);
  const app = testKit
    ? (await import('@operant/testing')).createTestApp({ ...common, now: testKit.now, fakes })
    : createOperant({ logger: isForCli() ? undefined : nestLogger(), ...appOptions, ...common });
  checks.set(app, () => injection.check());
  return app;
}

const MISPLACED = {
  container: "Leave it out: operations get their services from Nest's.",
  dashboard: 'With forRootAsync, put it beside useFactory.',
};

/** The module that lists `forRoot()` among its imports, or else the app's first after Nest's own. */
function rootOf(modules: ModulesContainer): NestModule {
  const isForRoot = (imported: DynamicModule | undefined): boolean => !!imported?.exports?.includes(OPTIONS);
  const own = [...modules.values()].filter(({ providers }) => !providers.has(ModulesContainer));
  return defined(own.find(({ metatype }) => Reflect.getMetadata('imports', metatype)?.some(isForRoot)) ?? own[0]);
}

/** Each class of a `forFeature`, with the module that imports that. */
function featureOperations(modules: ModulesContainer): [OperationClass, NestModule][] {
  return [...modules.values()].flatMap((host) =>
    [...host.imports].flatMap((imported) => {
      const list = imported.providers.get(FEATURE)?.metatype as (() => readonly OperationClass[]) | undefined;
      return (list?.() ?? []).map((Class): [OperationClass, NestModule] => [Class, host]);
    }),
  );
}
