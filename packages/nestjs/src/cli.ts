import type { DynamicModule, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { App } from '@operant/core';
import { APP } from './tokens.ts';

/** It is global, because the config may have this package's ESM build while the app has the CommonJS one. */
const BUILDING: unique symbol = Symbol.for('operant.nestjs.building');
const shared = globalThis as { [BUILDING]?: number };

/** Whether the Nest app that is being built is for the `operant` command, which starts what it needs by itself. */
export function isForCli(): boolean {
  return (shared[BUILDING] ?? 0) > 0;
}

/** For `operant.config.ts`: builds a Nest app with no HTTP server, Operator or worker. Closing the result closes that app. */
export async function operantOf(rootModule: Type | DynamicModule): Promise<App> {
  shared[BUILDING] = (shared[BUILDING] ?? 0) + 1;
  try {
    // Nest's own lines would go to standard output, among what the command prints.
    const context = await NestFactory.createApplicationContext(rootModule, {
      logger: ['error', 'fatal'],
      abortOnError: false,
    });
    return Object.assign(context.get<App>(APP), { close: () => context.close() });
  } finally {
    shared[BUILDING]--;
  }
}
