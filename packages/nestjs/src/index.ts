import 'reflect-metadata';

export { operantOf } from './cli.ts';
export { OperantModule, useTestKit } from './module.ts';
export type {
  NestDashboardOptions,
  OperantModuleAsyncOptions,
  OperantModuleOptions,
  TestKitOptions,
} from './options.ts';
export { Operant } from './tokens.ts';
