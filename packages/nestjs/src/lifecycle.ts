import type {
  DynamicModule,
  OnApplicationBootstrap,
  OnApplicationShutdown,
  OnModuleDestroy,
  OnModuleInit,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { App, OperationRecord, Operator, Worker } from '@operant/core';
import { checkInjection } from './app.ts';
import { isForCli } from './cli.ts';
import type { OperantModuleOptions } from './options.ts';
import { OPTIONS, Operant, TEST_KIT } from './tokens.ts';

class OperantLifecycleModule {}

class Lifecycle implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy, OnApplicationShutdown {
  readonly #services: (Operator | Worker)[];
  readonly #close: App['close'];

  constructor(
    private readonly app: App,
    { operator, worker }: Pick<OperantModuleOptions, 'operator' | 'worker'>,
  ) {
    this.#services = [
      ...(operator ? [app.operator(operator === true ? {} : operator)] : []),
      ...(worker ? [app.worker(worker === true ? {} : worker)] : []),
    ];
    this.#close = app.close.bind(app);
  }

  onModuleInit(): Promise<void> {
    return checkInjection(this.app);
  }

  async onApplicationBootstrap(): Promise<void> {
    const { app } = this;
    if (this.#services.length === 0) return;
    const tell =
      (level: 'warn' | 'error', what: string) =>
      ({ id, name, errors, attempts: attempt }: OperationRecord): void => {
        const last = errors.at(-1);
        const error = level === 'error' ? { name: last?.name, stack: last?.stack } : undefined;
        app.logger[level]({ id, attempt, error }, `${name} ${what}: ${last?.message}`);
      };
    app.on('retrying', tell('warn', 'threw, and will be tried again'), { history: false });
    app.on('failed', tell('error', 'has failed'), { history: false });
    await Promise.all(this.#services.map((service) => service.start()));
    app.logger.info({}, `Started on ${app.location}.`);
  }

  async onModuleDestroy(): Promise<void> {
    await Promise.all(this.#services.map((service) => service.stop()));
  }

  /** Later than the stop, so that other providers can still dispatch while they are destroyed. */
  onApplicationShutdown(): Promise<void> {
    return this.#close();
  }
}

export function lifecycleModule(): DynamicModule {
  const useFactory = (
    app: App,
    options: OperantModuleOptions,
    testKit: unknown,
    modules: ModulesContainer,
  ): Lifecycle => {
    // Nest starts the modules that are nearest to the root last, and destroys them first. Runs use other modules' providers,
    // so they must begin after all of those are ready, and end before any is destroyed.
    for (const module of modules.values()) if (module.metatype === OperantLifecycleModule) module.distance = -1;
    return new Lifecycle(app, testKit || isForCli() ? {} : options);
  };
  return {
    module: OperantLifecycleModule,
    providers: [{ provide: Lifecycle, useFactory, inject: [Operant, OPTIONS, TEST_KIT, ModulesContainer] }],
  };
}
