import { DEFAULT_POLICY } from './policy.ts';
import { NONE, type Row } from './row.ts';

/** A row that is being made. */
export type NextRow = { -readonly [Field in keyof Row]: Row[Field] };

/**
 * Rows on the path of every operation come from this constructor, and so have one hidden class. A literal would not do:
 * once the engine has seen a page of its objects survive, it makes them all in the old heap.
 */
class Copy {
  [field: string]: unknown;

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
    this.logs = row.logs;
    this.reason = row.reason;
    this.ties = row.ties;
    this.turn = row.turn;
  }
}

export function copyOf(row: Row): NextRow {
  return new Copy(row) as NextRow;
}

const BLANK = copyOf({
  id: '',
  token: '',
  policy: DEFAULT_POLICY,
  position: '',
  payload: '',
  tags: NONE,
  trace: null,
  createdAt: 0,
  state: 'scheduled',
  shouldRunAt: 0,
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
  logs: NONE,
  reason: null,
  ties: null,
  turn: null,
});

/** A scheduled row to which nothing has happened. */
export function blankRow(): NextRow {
  return copyOf(BLANK);
}
