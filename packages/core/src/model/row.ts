import { LIMITS } from '../base/limits.ts';
import type { Thrown } from '../base/values/thrown.ts';
import type { FeatureState, Wait } from './feature-state.ts';
import { ID_LENGTH } from './ids.ts';
import type { EndState, Policy } from './policy.ts';

/** In the order in which `list` gives them. */
export const STATES = ['running', 'queued', 'scheduled', 'waiting', 'held', 'failed', 'finished', 'canceled'] as const;

export type State = (typeof STATES)[number];

/** How the stored format abbreviates each state. */
export const STATE_LETTERS: Readonly<Record<State, string>> = {
  running: 'r',
  queued: 'q',
  scheduled: 's',
  waiting: 'w',
  held: 'h',
  failed: 'x',
  finished: 'f',
  canceled: 'c',
};

export interface StoredError extends Thrown {
  readonly attempt: number;
  /** When the attempt began, if the error ended one. Format 1 lacks it. */
  readonly startedAt?: number;
  /** How long that attempt had been due when it began. Formats 1 and 2 lack it. */
  readonly waited?: number;
  /** Set if the operation failed with it, so that any later attempt was asked for by hand. */
  readonly isFinal?: true;
  readonly at: number;
}

export interface StoredLog {
  readonly attempt: number;
  readonly at: number;
  readonly level: 'info' | 'warn' | 'error';
  readonly message: string;
  /** Plain JSON. */
  readonly fields?: unknown;
  /** Its number among the lines of its attempt, by which a writer tells which lines are stored already. */
  readonly line?: number;
}

/** These codes are part of the stored format. `record.ts` has the words for them. */
export type ReasonCode =
  /** It is due, and waits in its group's lane for a permit. */
  | 'permit'
  /** The same, after a permit that it did not get to use. Its hook has been called. */
  | 'hooked'
  /** Its wait is over, or its cleanup is due. It need not wait for the pass of an Operator on a cron. */
  | 'resumed'
  /** An Operator, or a worker, that lacks its class has left it to another. */
  | 'no operator'
  | 'no worker';

/** An operation as stored. Times are the store's, in milliseconds; values are encoded text. */
export interface Row {
  readonly id: string;
  /** Changes with every write. */
  readonly token: string;
  readonly policy: Policy;
  /** Orders operations that are due in the same millisecond. It is the id, unless the user chose that. */
  readonly position: string;
  readonly payload: string;
  readonly tags: readonly string[];
  /** The W3C traceparent of the call that scheduled it, if that was traced. */
  readonly trace: string | null;
  readonly createdAt: number;
  readonly state: State;
  readonly shouldRunAt: number;
  readonly queuedAt: number | null;
  readonly startedAt: number | null;
  readonly finishedAt: number | null;
  readonly attempts: number;
  readonly failures: number;
  readonly crashes: number;
  /** While queued, the job that the Operator sent it in. */
  readonly job: string | null;
  /** While running, the lease of whoever claimed it. */
  readonly lease: string | null;
  readonly result: string | null;
  readonly progress: string | null;
  /** The newest of its errors. A row that was read only to be run has just those that were added since. */
  readonly errors: readonly StoredError[];
  /** How many errors it has ever had. */
  readonly errorCount: number;
  /** The same for its log lines, in the order in which they were stored. */
  readonly logs: readonly StoredLog[];
  readonly logCount: number;
  readonly reason: string | null;
  /** Null for an operation that uses no feature. */
  readonly features: FeatureState | null;
  /** Why it is pending, where Operant itself must know that. */
  readonly reasonCode: ReasonCode | null;
}

/** Stored, and not started. A queue's length counts these. */
export const PENDING: readonly State[] = ['scheduled', 'waiting', 'queued', 'held'];

/** The tags, errors or logs of most rows. */
export const NONE: readonly never[] = Object.freeze([]);

/** What an operation waits for, if its run is suspended. */
export function waitOf(row: Row | undefined): Wait | undefined {
  return row?.state === 'waiting' && row.reasonCode === null ? row.features?.wait : undefined;
}

/** The state in which an operation is bound to end, once it has failed or was canceled. */
export function endingAs({ features }: Row): 'failed' | 'canceled' | undefined {
  const cleanup = features?.cleanup;
  if (cleanup?.rewindTo !== undefined) return cleanup.cancelsAfter && 'canceled';
  return cleanup?.outcome ?? (features?.isCanceling && 'canceled');
}

/** Whether it has ended with steps that could not be undone. It is then not pruned, because someone must see to those. */
export function owesUndos({ state, features }: Row): boolean {
  return (state === 'failed' || state === 'canceled') && !!features?.undos;
}

/** Whether it has finished with unread messages that are yet to be given to a successor. */
export function handsOver({ state, features }: Row): boolean {
  return state === 'finished' && !!features?.toHandOver;
}

/** Whether an ended operation must be kept past its time. */
export function isKept(row: Row): boolean {
  return !!row.features?.spared || owesUndos(row) || handsOver(row);
}

/** Whether a try has thrown since it was scheduled or retried by hand, and it is neither suspended nor ended. It needs no history. */
export function hasFailedATry(row: Row): boolean {
  const wait = waitOf(row);
  return wait ? !!wait.error : row.failures > 0 && !hasEnded(row.state);
}

/** Whether its latest try threw, or that of a step or of its cleanup. The row must have its last error. */
export function isRetrying(row: Row): boolean {
  const latest = row.attempts - Number(row.state === 'running');
  return (
    hasFailedATry(row) && (!!row.features?.cleanup || !!waitOf(row) || (row.errors.at(-1)?.attempt ?? -1) >= latest)
  );
}

/** That of a step which waits for its next try, or else that of an attempt. */
export function lastErrorOf(row: Row): (Thrown & { readonly at: number }) | undefined {
  return waitOf(row)?.error ?? row.errors.at(-1);
}

export function hasEnded(state: State): state is EndState {
  return state === 'finished' || state === 'failed' || state === 'canceled';
}

/** Identifies one operation for good. Its id does not, because an id that a user chose can be used again after a deletion. */
export function referenceTo({ id, position }: Pick<Row, 'id' | 'position'>): string {
  return position === id ? id : position + id;
}

export function idIn(reference: string): string {
  return reference.slice(ID_LENGTH) || reference;
}

/** Whether the row has all the errors and log lines that the store keeps of it. */
export function hasWholeHistory({ errors, errorCount, logs, logCount }: Row): boolean {
  return errors.length >= Math.min(errorCount, LIMITS.errorsKept) && logs.length >= Math.min(logCount, LIMITS.logsKept);
}

/** The lane from which an operation is taken if it needs a permit or is an item of a batch. Most operations have none. */
export function groupLaneOf({ features }: Row): string | undefined {
  return features?.lane;
}

/** Whether it is due, and waits in its group's lane. An operation can also be `waiting` for dependencies, or while it is suspended. */
export function awaitsPermit({ state, reasonCode }: Row): boolean {
  return state === 'waiting' && reasonCode !== null;
}

export function groupOf({ features }: Row): string | undefined {
  return features?.group ?? features?.batch;
}

/** If it was canceled because its key turned out to be held, the id of the operation that does its work. */
export function duplicateOf(row: Row | undefined): string | undefined {
  return row?.state === 'canceled' ? row.features?.duplicateOf : undefined;
}

/** The groups of all its limits, and that of its batch. */
export function groupsOf({ features }: Row): string[] {
  return [features?.group, ...(features?.groups ?? []), features?.batch].filter((group) => typeof group === 'string');
}

/** Whether only its time, an Operator, a permit or a worker keeps it from starting. */
export function isReady(row: Row): boolean {
  return row.state === 'scheduled' || row.state === 'queued' || awaitsPermit(row);
}

/** An operation that was scheduled for a time in the past could not have started then. */
export function dueSince({ shouldRunAt, createdAt }: Row): number {
  return Math.max(shouldRunAt, createdAt);
}

/** The time by which an operation is listed and filtered: when it ended, or else when it is due. */
export function listedAt(row: Row): number {
  return row.finishedAt ?? row.shouldRunAt;
}
