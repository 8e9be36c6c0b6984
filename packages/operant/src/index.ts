// tsyringe refuses to load without it, and decorators record their metadata through it.
import 'reflect-metadata';

export type {
  App,
  AttemptError,
  Claim,
  ClaimOptions,
  Contract,
  Counts,
  Duration,
  ErrorCode,
  EventName,
  Filter,
  Finding,
  ListOptions,
  ListPage,
  Logger,
  Middleware,
  OperationClass,
  OperationOptions,
  OperationRecord,
  Operator,
  OperatorOptions,
  PassResult,
  PayloadOf,
  QueueInfo,
  Queues,
  RecordOf,
  ResultOf,
  RunContext,
  ScheduleItem,
  ScheduleOptions,
  State,
  Status,
  When,
  Worker,
  WorkerOptions,
} from '@operant/core';
export { contract, OperantError, Operation, operation, use } from '@operant/core';
export { ShellCommand } from '@operant/shell';
export { createOperant, type OperantOptions } from './create.ts';
