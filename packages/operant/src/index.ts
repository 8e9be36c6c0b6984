// tsyringe refuses to load without it, and decorators record their metadata through it.
import 'reflect-metadata';

export type {
  App,
  AttemptError,
  Counts,
  Duration,
  ErrorCode,
  EventName,
  Filter,
  Finding,
  ListOptions,
  ListPage,
  Logger,
  OperationClass,
  OperationOptions,
  OperationRecord,
  Operator,
  OperatorOptions,
  PassResult,
  PayloadOf,
  RecordOf,
  ResultOf,
  ScheduleItem,
  ScheduleOptions,
  State,
  Status,
  When,
  Worker,
  WorkerOptions,
} from '@operant/core';
export { OperantError, Operation, operation, use } from '@operant/core';
export { createOperant, type OperantOptions } from './create.ts';
