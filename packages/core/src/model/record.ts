import { decode } from '../base/values/codec.ts';
import type { Thrown } from '../base/values/thrown.ts';
import { describeCleanup } from './cleanup.ts';
import type { FeatureState } from './feature-state.ts';
import { isBlocked } from './feature-state.ts';
import { blocksGroup } from './groups.ts';
import type { ReasonCode } from './row.ts';
import {
  duplicateOf,
  endingAs,
  groupOf,
  handsOver,
  hasEnded,
  idIn,
  type Row,
  type State,
  type StoredLog,
} from './row.ts';

export interface AttemptError extends Thrown {
  /** The attempt that it ended. An error in `queue()` has the number of the attempt before. */
  readonly attempt: number;
  readonly at: Date;
}

/** An operation as users see it, at one moment. */
export interface OperationRecord<Payload = unknown, Result = unknown> {
  readonly id: string;
  readonly name: string;
  readonly queue: string;
  readonly state: State;
  /** As stored: the schema's input. */
  readonly payload: Payload;
  readonly result: Result | undefined;
  /** Whether it has finished with a result that could not be stored. `reason` then says why. */
  readonly hasLostResult: boolean;
  /** Oldest first. */
  readonly errors: readonly AttemptError[];
  /** The newest lines that `run()` logged, above debug. Oldest first. */
  readonly logs: readonly (Omit<StoredLog, 'at' | 'line'> & { readonly at: Date })[];
  /** How many times `run()` was started. */
  readonly attempts: number;
  readonly priority: number;
  readonly progress: unknown;
  readonly tags: readonly string[];
  /** Why it waits, was canceled or has no result, where that needs saying. */
  readonly reason: string | null;
  readonly key: string | null;
  /** If an Operator canceled it because its key was held, the operation that does the work. `app.result` follows it. */
  readonly duplicateOf: string | null;
  /** What `by` of its first limit gave, or else that of its batch. */
  readonly group: string | null;
  /** If a schedule made it, the time that it stands for. */
  readonly tick: Date | null;
  /** When it is canceled, unless it starts by then. */
  readonly expiresAt: Date | null;
  /** The version of its payload. */
  readonly version: number;
  /** How many dependencies it has. `app.dependencies` gives their records. */
  readonly dependencies: number;
  /** How many steps are done. `app.steps` gives their results. */
  readonly steps: number;
  /** The operation whose `call` or `callMany` made it. */
  readonly parentId: string | null;
  /** How many children it has asked for. The filter `parent` finds them. */
  readonly children: number;
  /** How many messages were sent to it. */
  readonly messages: number;
  /** How many of those it has not received, or handed to a successor. */
  readonly unread: number;
  /** How often it has started afresh by `continueWith`. */
  readonly continued: number;
  /** While the code does not match its stored steps, since when. */
  readonly divergedAt: Date | null;
  /** How many of its steps would be undone if it failed now. Once it has ended, how many could not be. */
  readonly undos: number;
  /** While its steps are undone and its `onFailure` is called, the state in which it will end. */
  readonly endingAs: 'failed' | 'canceled' | null;
  readonly createdAt: Date;
  readonly shouldRunAt: Date;
  readonly queuedAt: Date | null;
  readonly startedAt: Date | null;
  readonly finishedAt: Date | null;
}

/** A producer passes the payload that it has just encoded, which spares decoding it. */
export function toRecord(row: Row, payload: unknown = decode(row.payload)): OperationRecord {
  return {
    id: row.id,
    name: row.policy.name,
    queue: row.policy.queue,
    state: row.state,
    payload,
    result: decode(row.result),
    hasLostResult: row.state === 'finished' && row.reason !== null,
    errors:
      row.errors.length === 0
        ? []
        : row.errors.map(({ startedAt: _, waited: _waited, isFinal: _isFinal, ...error }) => ({
            ...error,
            at: new Date(error.at),
          })),
    logs: row.logs.length === 0 ? [] : logsOf(row),
    attempts: row.attempts,
    priority: row.policy.priority,
    progress: decode(row.progress),
    tags: row.tags.length === 0 ? [] : [...row.tags],
    reason: row.features ? reasonOf(row, row.features) : storedReasonOf(row),
    key: row.features?.key ?? null,
    duplicateOf: duplicateOf(row) ?? null,
    group: groupOf(row) ?? null,
    tick: dateOf(row.features?.tick ?? null),
    expiresAt: dateOf(row.features?.deadline ?? null),
    version: row.policy.version,
    dependencies: row.features?.after?.length ?? 0,
    steps: row.features?.stepsDone ?? row.features?.steps?.length ?? 0,
    parentId: row.features?.parent ?? null,
    children: row.features?.children ?? 0,
    messages: row.features?.inbox?.length ?? 0,
    unread: row.features ? unreadOf(row) : 0,
    continued: row.features?.continued ?? 0,
    divergedAt: dateOf(row.features?.diverged?.since ?? null),
    undos: row.state === 'finished' ? 0 : (row.features?.undos ?? 0),
    endingAs: endingAs(row) ?? null,
    createdAt: new Date(row.createdAt),
    shouldRunAt: new Date(row.shouldRunAt),
    queuedAt: dateOf(row.queuedAt),
    startedAt: dateOf(row.startedAt),
    finishedAt: dateOf(row.finishedAt),
  };
}

/** An attempt that has lost its claim can store its lines after those of the next. */
function logsOf({ logs }: Row): OperationRecord['logs'] {
  return logs
    .toSorted((a, b) => a.attempt - b.attempt)
    .map(({ line: _, ...log }) => ({ ...log, at: new Date(log.at) }));
}

function unreadOf(row: Row): number {
  return (row.features?.unread ?? 0) - (handsOver(row) ? (row.features?.toHandOver ?? 0) : 0);
}

/** What the record and the log say of an operation that has ended with unread messages. */
export function describeUnread(row: Row): string | undefined {
  const count = hasEnded(row.state) ? unreadOf(row) : 0;
  if (count === 0) return undefined;
  return `It ended with ${count} unread message${count === 1 ? '' : 's'}, which nothing will receive. Its timeline has the details.`;
}

function reasonOf(row: Row, features: FeatureState): string | null {
  const { diverged, unread } = features;
  const reason = stateReasonOf(row, features);
  if (!diverged) {
    const report = unread ? describeUnread(row) : undefined;
    return report && reason ? `${reason.replace(/[^.!?]$/, '$&.')} ${report}` : (report ?? reason);
  }
  const otherwise = features.cleanup
    ? 'Or let it proceed, and it will owe the undo.'
    : 'Or let it proceed as it is, or retry it from a step.';
  const remedy = `It goes on once a worker has code that matches, as with this.patched(). ${otherwise}`;
  return [features.cleanup && reason, `It has diverged from the code. ${diverged.problem} ${remedy}`]
    .filter(Boolean)
    .join(' ');
}

function stateReasonOf(row: Row, { cleanup, isCanceling }: FeatureState): string | null {
  if (cleanup) return describeCleanup(row, cleanup);
  if (isCanceling) return 'It was canceled, and its run is storing the steps that are under way.';
  if (blocksGroup(row))
    return `${row.reason ? `${row.reason} ` : ''}It blocks its group until it is retried or canceled.`;
  return row.state === 'waiting' ? (row.reason ?? whyWaiting(row)) : storedReasonOf(row);
}

/** The words for those codes that say all there is to say. */
export const REASONS: Readonly<Partial<Record<ReasonCode, string>>> = {
  resumed: 'It is about to go on.',
  'no operator': 'Waiting for an Operator that knows this class.',
  'no worker': 'Waiting for a worker that knows this class.',
};

function storedReasonOf({ reason, reasonCode }: Row): string | null {
  return (reasonCode && REASONS[reasonCode]) ?? reason;
}

function whyWaiting({ policy, features }: Row): string {
  if (isBlocked(features))
    return features?.after?.length === 1
      ? `Waiting for ${idIn(features.after.tail[0] ?? '')} to end.`
      : 'Waiting for its dependencies to end.';
  if (policy.limit?.order) return 'Waiting for its turn in its ordered group.';
  if (policy.batch) return `Waiting for its batch to fill${policy.limit ? ', or for a place under its limit' : ''}.`;
  return features?.solo
    ? 'Waiting for its turn: runs of its schedule do not overlap.'
    : 'Waiting for a place under its limit.';
}

function dateOf(time: number | null): Date | null {
  return time === null ? null : new Date(time);
}
