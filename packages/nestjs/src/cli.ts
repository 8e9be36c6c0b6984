import type { DynamicModule, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { App } from '@operant/core';
import { Operant } from './tokens.ts';

let building = 0;

/** Whether the Nest app that is being built is for the `operant` command, which starts what it needs by itself. */
export function isForCli(): boolean {
  return building > 0;
}

/** For `operant.config.ts`: builds a Nest app with no HTTP server, Operator or worker. Closing the result closes that app. */
export async function operantOf(rootModule: Type | DynamicModule): Promise<App> {
  building++;
  try {
    // Nest's own lines would go to standard output, among what the command prints.
    const context = await NestFactory.createApplicationContext(rootModule, {
      logger: ['error', 'fatal'],
      abortOnError: false,
    });
    return Object.assign(context.get<App>(Operant), { close: () => context.close() });
  } finally {
    building--;
  }
}
