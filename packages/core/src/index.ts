export { ATTENTION_LEVELS, type Attention, type AttentionKind } from './api/attention/attention.ts';
export { hasOperator } from './api/attention/processes.ts';
export { type Action, CANCEL, HOLD, PROCEED, RETRY, rescheduleTo, UNDO, UNHOLD } from './api/control/actions.ts';
export { type BulkVerb, isRetriedLast, type Refusal, statesFor } from './api/control/bulk.ts';
export { checkBulkFilter } from './api/control/bulk-filter.ts';
export { type QueueInfo, Queues } from './api/control/queues.ts';
export type { Inspector } from './api/dashboard/inspector.ts';
export type { EraseOptions, EraseReport } from './api/erasure/erase.ts';
export { checkFilter, contains, FILTER_FLAGS, type Filter } from './api/inspection/filter.ts';
export { type Counts, type ListOptions, type ListPage, noCounts, totalOf } from './api/inspection/list.ts';
export { resultOf } from './api/inspection/result.ts';
export type { Status } from './api/inspection/status.ts';
export { App, inspectorOf } from './api/public/app.ts';
export { BatchOperation } from './api/public/batch-operation.ts';
export { Client } from './api/public/client.ts';
export { type Contract, contract, operation } from './api/public/decorator.ts';
export { Operation, use } from './api/public/operation.ts';
export type { OperationOptions } from './api/public/options.ts';
export type { RecordOf } from './api/public/producer.ts';
export { ThreadApp } from './api/public/thread-app.ts';
export type { CallOptions } from './api/running/child-requests.ts';
export { Claim, type ClaimOptions } from './api/running/claim.ts';
export { Stepper } from './api/running/stepper.ts';
export {
  parseReplication,
  type ReplicationOptions,
  type ScheduleItem,
  type ScheduleOptions,
} from './api/scheduling/options.ts';
export type { SendTarget } from './api/scheduling/send.ts';
export type { Settings } from './api/settings.ts';
export type { ExportReport } from './api/transfer/export.ts';
export type { ImportReport } from './api/transfer/import.ts';
export type { TransferOptions, TransferProgress } from './api/transfer/options.ts';
export { buildParts, createBackupHeartbeat } from './app.ts';
export { Batcher } from './base/async/batcher.ts';
export { chunkByWeight } from './base/async/chunk-by-weight.ts';
export { Lazy } from './base/async/lazy.ts';
export { jittered, nextTurn, sleep, within } from './base/async/waiting.ts';
export type { Caller } from './base/caller.ts';
export { callerOf } from './base/caller.ts';
export { defined, type ErrorCode, hasCode, invalid, notFound, OperantError, show } from './base/errors.ts';
export { checkChoice, checkInteger, checkKeys, checkQueue } from './base/input/checks.ts';
export { parseJson, parseWhere } from './base/input/typed.ts';
export { LIMITS } from './base/limits.ts';
export type { Logger, LogLevel } from './base/logger.ts';
export { cronOf } from './base/time/cron.ts';
export { DAY, type Duration, formatDuration, HOUR, MINUTE, parseDuration, SECOND } from './base/time/duration.ts';
export { parseBound, parseWhen, timeOf, type When } from './base/time/when.ts';
export { checkTimezone, offsetsOf } from './base/time/zones.ts';
export { decode, isPlainObject } from './base/values/codec.ts';
export { toJson } from './base/values/json.ts';
export { keyFor } from './base/values/key-for.ts';
export { loggable } from './base/values/loggable.ts';
export { isSecret, MASK, maskText } from './base/values/secrets.ts';
export type { Stored } from './base/values/stored-type.ts';
export { describeThrown, searchableText } from './base/values/thrown.ts';
export type { EventName } from './commit/events.ts';
export { definedInThread } from './definition/defined-in-thread.ts';
export type { Definition } from './definition/definition.ts';
export { definitionOf, findDefinition, standIn } from './definition/definition.ts';
export { BUILDERS, type Builders } from './definition/injection/injector.ts';
export type { OperationClass, PayloadOf, ResultOf } from './definition/operation-class.ts';
export type { BatchItem } from './execution/batch-item.ts';
export type { Middleware, RunContext } from './execution/middleware.ts';
export type { ThreadPool, ThreadTask } from './execution/thread-protocol.ts';
export type { RepeatOptions, Schedule, ScheduleKey, SchedulePage } from './features/recurring/index.ts';
export type { ClassStats, Figures, Percentiles, StatsOptions, StatsPoint } from './features/stats/index.ts';
export type {
  MessageSchemas,
  ReceiveOptions,
  SendOptions,
  Step,
  StepContext,
  StepOptions,
  TimelineEntry,
  Winner,
} from './features/workflows/index.ts';
export type { LimitGroup } from './limits/active-groups.ts';
export type { LimitChange, StoredLimitChange } from './limits/overrides.ts';
export { type LimitUsage, limitKeysOf } from './limits/overview.ts';
export type { RetryOptions } from './model/endings.ts';
export { decodeFeatureState, encodeFeatureState, isBlocked } from './model/feature-state.ts';
export { holdsTurn, runOf } from './model/groups.ts';
export { ID_LENGTH, newToken, TOKEN_LENGTH } from './model/ids.ts';
export { DEFAULT_LANE, GROUPED, groupedLaneOf, laneOf } from './model/lanes.ts';
export { rowOf } from './model/next-row.ts';
export { decodePolicy, END_STATES, type EndState, encodePolicy } from './model/policy.ts';
export { type AttemptError, type OperationRecord, REASONS, toRecord } from './model/record.ts';
export {
  dueSince,
  groupsOf,
  hasEnded,
  idIn,
  isRetrying,
  lastErrorOf,
  listedAt,
  NONE,
  owesUndos,
  PENDING,
  type ReasonCode,
  type Row,
  referenceTo,
  STATE_LETTERS,
  STATES,
  type State,
  waitOf,
} from './model/row.ts';
export type { TermRange } from './model/terms.ts';
export type { Operator, OperatorOptions } from './operator/operator.ts';
export type { PassResult } from './operator/pass.ts';
export { fault, isCertificateError, retryWhileTransient, withDeadline } from './ports/drivers/faults.ts';
export { checkFormat, FORMAT, newerFormat } from './ports/drivers/format.ts';
export type { JobSignal } from './ports/drivers/job-signals.ts';
export { JobSignals } from './ports/drivers/job-signals.ts';
export { RoutingTransport } from './ports/drivers/routing.ts';
export { finding } from './ports/finding.ts';
export type { JobData } from './ports/job-entry.ts';
export { JOB, jobKey, MOST_IN_A_JOB } from './ports/job-entry.ts';
export type { PinnedTransaction, PinTransaction } from './ports/pinned-transaction.ts';
export { fitting, READ_BYTES } from './ports/read-budget.ts';
export type * from './ports/storage.ts';
export {
  ATTEMPT_END,
  BLANK_HEAD,
  FIRST_JOB_NUMBER,
  HEAD_END,
  LANES_IN_A_TAKE,
  SEPARATOR,
  STATUS_END,
  splitList,
  splitRows,
} from './ports/storage.ts';
export type * from './ports/store.ts';
export {
  CALL_TIMEOUT_MS,
  FLOW_PERIOD_MS,
  FLOW_WINDOW_MS,
  HINTED_WITHIN_MS,
  IDS_IN_A_PAGE,
  MOST_COUNTED,
  UNORDERED,
  UNREAD,
} from './ports/store.ts';
export type { OpenTransport } from './ports/transport.ts';
export { type Consumer, type Delivery, type Job, rankOf, type Transport } from './ports/transport.ts';
export { putEntry } from './ports/writes.ts';
export { ChangeSet } from './store/changes.ts';
export { Fields } from './store/fields.ts';
export { checkRoom, indexBytesOf } from './store/footprint.ts';
export type { FormerRows } from './store/format-1.ts';
export { upgradeRows } from './store/format-1.ts';
export { REINDEXING, reindexRows, UPGRADE } from './store/format-2.ts';
export { mergeLanes } from './store/merge-lanes.ts';
export { RowStore } from './store/row-store.ts';
export { APART, lacksItsHead, leaseIn } from './store/row-text.ts';
export type { WorkerOptions } from './worker/options.ts';
export type { Worker } from './worker/worker.ts';
