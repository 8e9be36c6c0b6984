export { App } from './app.ts';
export type { Claim, ClaimOptions } from './claims/claim.ts';
export { Client } from './client.ts';
export { type BulkVerb, statesFor } from './control/bulk.ts';
export { checkBulkFilter } from './control/bulk-filter.ts';
export {
  type Contract,
  contract,
  definitionOf,
  findDefinition,
  operation,
} from './definition/decorator.ts';
export type { OperationOptions } from './definition/definition.ts';
export { Operation, type OperationClass, type PayloadOf, type ResultOf, use } from './definition/operation.ts';
export { type ErrorCode, hasCode, invalid, notFound, OperantError, show } from './errors.ts';
export type { EventName } from './events.ts';
export { checkChoice, checkInteger, checkKeys, checkQueue } from './input/checks.ts';
export { LIMITS } from './input/limits.ts';
export { parseJson, parseWhere } from './input/typed.ts';
export { describeSteps } from './inspection/each-step.ts';
export type { Filter } from './inspection/filter.ts';
export { contains } from './inspection/filter.ts';
export { finding } from './inspection/finding.ts';
export type { Counts, ListOptions, ListPage } from './inspection/list.ts';
export { resultOf } from './inspection/result.ts';
export type { Status } from './inspection/status.ts';
export { createStandIn } from './leases/stand-in.ts';
export type { LimitGroup } from './limits/groups.ts';
export type { Logger, LogLevel } from './logger.ts';
export type { Operator, OperatorOptions } from './operator/operator.ts';
export type { PassResult } from './operator/pass.ts';
export type { RecordOf } from './producer.ts';
export type { QueueInfo, Queues } from './queues/queues.ts';
export type { RepeatOptions, Schedule, SchedulePage } from './recurring/schedules.ts';
export type { Middleware, RunContext } from './running/middleware.ts';
export type { Settings } from './runtime.ts';
export {
  parseReplication,
  type ReplicationOptions,
  type ScheduleItem,
  type ScheduleOptions,
} from './scheduling/options.ts';
export { ID_LENGTH, TOKEN_LENGTH } from './state/ids.ts';
export { DEFAULT_LANE, keepOf, laneOf } from './state/lanes.ts';
export { blankRow } from './state/next-row.ts';
export { DEFAULT_KEEP, decodePolicy, encodePolicy } from './state/policy.ts';
export type { AttemptError, OperationRecord } from './state/record.ts';
export {
  idIn,
  listedAt,
  NONE,
  PENDING,
  type Row,
  rankInLine,
  referenceTo,
  STATES,
  type State,
  UNKNOWN_TO_OPERATOR,
  UNKNOWN_TO_WORKER,
} from './state/row.ts';
export { decodeTies, encodeTies } from './state/ties.ts';
export { Stepper } from './stepping/stepper.ts';
export type { Step } from './steps/stored.ts';
export { Batcher, inParts, inRuns } from './store/batcher.ts';
export type * from './store/contract.ts';
export { ALARMS, FLOW_PERIOD_MS, FLOW_WINDOW_MS, HINTED_WITHIN_MS } from './store/contract.ts';
export { CALL_TIMEOUT_MS, fault, isCertificateError, rideOut, withDeadline } from './store/faults.ts';
export { Fields } from './store/fields.ts';
export { checkFormat } from './store/format.ts';
export { type LaneQuery, mergeLanes } from './store/merge.ts';
export { fitting, fittingInTurns, READ_BYTES } from './store/read-budget.ts';
export { Tally } from './store/tally.ts';
export { changesBody, isAlarm } from './store/writes.ts';
export { type Duration, formatDuration, parseDuration } from './time/duration.ts';
export { Lazy, sleep, within } from './time/waiting.ts';
export type { When } from './time/when.ts';
export { parseWhen, timeOf } from './time/when.ts';
export { type Consumer, type Delivery, type Job, rankOf, type Transport } from './transport/contract.ts';
export { RoutingTransport } from './transport/routing.ts';
export { loggable } from './values/loggable.ts';
export { isSecret, MASK, maskText } from './values/secrets.ts';
export { describeThrown } from './values/thrown.ts';
export type { WorkerOptions } from './worker/options.ts';
export type { Worker } from './worker/worker.ts';
