import type { FeatureState } from './feature-state.ts';
import type { Policy } from './policy.ts';
import type { ReasonCode, Row, State, StoredError, StoredLog } from './row.ts';
import { NONE } from './row.ts';

/** A row that is being made. */
export type NextRow = { -readonly [Field in keyof Row]: Row[Field] };

/**
 * Every row comes from this constructor, so that all have one hidden class. An object literal would not do: once V8 has
 * seen many objects from one literal survive a collection, it allocates all further ones in the old heap, which is slow.
 * The compiler refuses the class if a field of `Row` is not declared, or not assigned.
 */
class RowObject implements NextRow {
  id: string;
  token: string;
  policy: Policy;
  position: string;
  payload: string;
  tags: readonly string[];
  trace: string | null;
  createdAt: number;
  state: State;
  shouldRunAt: number;
  queuedAt: number | null;
  startedAt: number | null;
  finishedAt: number | null;
  attempts: number;
  failures: number;
  crashes: number;
  job: string | null;
  lease: string | null;
  result: string | null;
  progress: string | null;
  errors: readonly StoredError[];
  errorCount: number;
  logs: readonly StoredLog[];
  logCount: number;
  reason: string | null;
  features: FeatureState | null;
  reasonCode: ReasonCode | null;

  constructor(row: Row) {
    this.id = row.id;
    this.token = row.token;
    this.policy = row.policy;
    this.position = row.position;
    this.payload = row.payload;
    this.tags = row.tags;
    this.trace = row.trace;
    this.createdAt = row.createdAt;
    this.state = row.state;
    this.shouldRunAt = row.shouldRunAt;
    this.queuedAt = row.queuedAt;
    this.startedAt = row.startedAt;
    this.finishedAt = row.finishedAt;
    this.attempts = row.attempts;
    this.failures = row.failures;
    this.crashes = row.crashes;
    this.job = row.job;
    this.lease = row.lease;
    this.result = row.result;
    this.progress = row.progress;
    this.errors = row.errors;
    this.errorCount = row.errorCount;
    this.logs = row.logs;
    this.logCount = row.logCount;
    this.reason = row.reason;
    this.features = row.features;
    this.reasonCode = row.reasonCode;
  }
}

/** A new row with these fields. Pass a row to copy it, or a literal, which the compiler then checks for every field. */
export function rowOf(fields: Row): NextRow {
  return new RowObject(fields);
}

/** What an operation is created with. */
type Birth = Pick<
  Row,
  'id' | 'token' | 'policy' | 'position' | 'payload' | 'tags' | 'trace' | 'createdAt' | 'shouldRunAt'
>;

/** A scheduled row to which nothing has happened yet. */
export function newRow({ id, token, policy, position, payload, tags, trace, createdAt, shouldRunAt }: Birth): NextRow {
  return rowOf({
    id,
    token,
    policy,
    position,
    payload,
    tags,
    trace,
    createdAt,
    state: 'scheduled',
    shouldRunAt,
    queuedAt: null,
    startedAt: null,
    finishedAt: null,
    attempts: 0,
    failures: 0,
    crashes: 0,
    job: null,
    lease: null,
    result: null,
    progress: null,
    errors: NONE,
    errorCount: 0,
    logs: NONE,
    logCount: 0,
    reason: null,
    features: null,
    reasonCode: null,
  });
}

/** A copy with the same token. It is for a row that has not been written yet. */
export function revise(row: Row, changes: Partial<Row>): Row {
  return Object.assign(rowOf(row), changes);
}
