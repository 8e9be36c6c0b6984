import type { IncomingMessage, ServerResponse } from 'node:http';
import { All, Controller, type DynamicModule, Inject, Req, Res, UseGuards } from '@nestjs/common';
import { type App, checkKeys, invalid, OperantError } from '@operant/core';
import type { Dashboard } from '@operant/dashboard';
import type { NestDashboardOptions } from './options.ts';
import { Operant } from './tokens.ts';

class OperantDashboardModule {}

/** Fastify wraps Node's request and response, and Express extends them. */
type Wrapped<Raw> = Raw & { readonly raw?: Raw; hijack?(): void };

/** The controller is made here because its path and its guard are options. The decorators are called by hand for the same reason. */
export function dashboardModule(options: NestDashboardOptions): DynamicModule {
  checkKeys('dashboard', options, ['path', 'guard', 'imports', 'readOnly']);
  const { path, guard, imports, readOnly } = options;
  if (typeof path !== 'string') throw invalid('path of dashboard', path, "must be a text, such as 'admin/jobs'.");
  if (!guard)
    throw new OperantError('INVALID_CONFIG', 'The dashboard shows payloads and cancels work, so it needs a guard.');

  class OperantDashboardController {
    #dashboard: Promise<Dashboard> | undefined;

    constructor(private readonly app: App) {}

    async handle(request: Wrapped<IncomingMessage>, response: Wrapped<ServerResponse>): Promise<void> {
      // The guard has let the request in.
      this.#dashboard ??= import('@operant/dashboard').then(({ createDashboard }) =>
        createDashboard(this.app, { authenticate: () => true, readOnly }),
      );
      const { handler } = await this.#dashboard;
      response.hijack?.();
      await handler(request.raw ?? request, response.raw ?? response);
    }
  }
  const { prototype } = OperantDashboardController;
  Req()(prototype, 'handle', 0);
  Res()(prototype, 'handle', 1);
  All()(prototype, 'handle', Object.getOwnPropertyDescriptor(prototype, 'handle') as PropertyDescriptor);
  Inject(Operant)(OperantDashboardController, undefined, 0);
  UseGuards(guard)(OperantDashboardController);
  Controller(path)(OperantDashboardController);
  return { module: OperantDashboardModule, imports, controllers: [OperantDashboardController] };
}
