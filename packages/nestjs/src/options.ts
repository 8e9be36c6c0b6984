import type { CanActivate, FactoryProvider, ModuleMetadata, Type } from '@nestjs/common';
import type { OperationClass, OperatorOptions, WorkerOptions } from '@operant/core';
import type { OperantOptions } from '@operant/operant';
import type { TestAppOptions } from '@operant/testing';

export interface OperantModuleOptions extends Omit<OperantOptions, 'operations' | 'container' | 'threads'> {
  /** Beside those of `forFeature`. */
  operations?: readonly OperationClass[];
  /** Runs an Operator in this process. Default false. */
  operator?: boolean | OperatorOptions;
  /** Runs a worker in this process. Default false. */
  worker?: boolean | WorkerOptions;
}

export interface NestDashboardOptions {
  /** Such as `'admin/jobs'`. */
  path: string;
  /** Decides who may open it. */
  guard: Type<CanActivate> | CanActivate;
  /** The modules that export what the guard injects. */
  imports?: ModuleMetadata['imports'];
  readOnly?: boolean;
}

export interface OperantModuleAsyncOptions
  extends Pick<FactoryProvider<OperantModuleOptions>, 'useFactory' | 'inject'> {
  imports?: ModuleMetadata['imports'];
  /** Routes are fixed before any factory runs, so this stands beside it. */
  dashboard?: NestDashboardOptions;
}

export type TestKitOptions = Pick<TestAppOptions, 'now' | 'fakes'>;
