/**
 * What Redis, PostgreSQL and SQLite each implement. A storage keeps texts and sorted sets, and applies the changes that
 * it is given. `store/` encodes the rows and works out those changes, once for all three.
 */

import type { OperantError } from '../base/errors.ts';
import type { State } from '../model/row.ts';
import type { DuePage, DueQuery, EntryWrite, Mark, Reader, Store, Writer } from './store.ts';

/** A head has three parts: its status, its attempt, and the rest. These end the first two. */
export const STATUS_END = '\n';
export const ATTEMPT_END = '\x1c';
/** What stands for the head of a row that has none. The rest begins with the time at which the row was queued, and a tab. */
export const BLANK_HEAD = `${STATUS_END}\t\t0${ATTEMPT_END}\t\t`;
/** Stands between the head and the body in the text of a row. */
export const HEAD_END = '\x1f';
/** No id, text of a row, term or entry holds this, so it can join a list of them. */
export const SEPARATOR = '\x1e';

export function splitList(joined: string | null): string[] {
  return joined ? joined.split(SEPARATOR) : [];
}

/** For the joined texts of one or more rows, in which a row that does not exist is empty. */
export function splitRows(joined: string): (string | null)[] {
  return joined.split(SEPARATOR).map((text) => text || null);
}

/** The members of one class that leave or enter one lane. */
export interface LaneChange {
  readonly state: State;
  readonly lane: string;
  readonly queue: string;
  readonly name: string;
  readonly references: readonly string[];
  readonly times: readonly number[];
}

/** The operations that begin or stop running under a lease, and that were claimed in the same millisecond. */
export interface ClaimChange {
  readonly lease: string;
  readonly startedAt: number;
  readonly ids: readonly string[];
  /** Whether the claims were made earlier, and are being copied by an upgrade. */
  readonly isCopy: boolean;
}

/** What a batch adds to the counts of one class in one queue. */
export interface CountChange {
  readonly queue: string;
  readonly name: string;
  /** In the order of `STATES`. */
  readonly byState: number[];
  stored: number;
  ended: number;
}

/** A set of rows that all get one status and attempt, and keep the rest of their heads. Each has a head already. */
export interface Move {
  /** The new beginning of each head, up to and including `ATTEMPT_END`. */
  readonly front: string;
  readonly ids: string[];
  /** The token that each must have. */
  readonly tokens: string[];
}

/** One batch of writes. Lists that stand together have an item for each row. Removals are applied before additions. */
export interface Changes {
  /** None of the ids may exist. A head is empty for a row that is as it was created. */
  readonly inserted: { readonly ids: string[]; readonly heads: string[]; readonly bodies: string[] };
  /** Each row's head, or its body if it has no head, must begin with the token. */
  readonly updated: { readonly ids: string[]; readonly tokens: string[]; readonly heads: string[] };
  readonly moves: readonly Move[];
  readonly deleted: { readonly ids: string[]; readonly tokens: string[] };
  /** New bodies for some of the updated rows. */
  readonly replaced: { readonly ids: string[]; readonly bodies: string[] };
  readonly lanesLeft: readonly LaneChange[];
  readonly lanesEntered: readonly LaneChange[];
  readonly claimsMade: readonly ClaimChange[];
  readonly claimsEnded: readonly ClaimChange[];
  readonly termsRemoved: string[];
  readonly termsAdded: string[];
  /** The large parts of rows, which are kept apart under keys of their own. */
  readonly valuesRemoved: string[];
  readonly valuesAdded: { readonly keys: string[]; readonly texts: string[] };
  readonly entries: readonly EntryWrite[];
  readonly counts: readonly CountChange[];
  /** The period to which `stored` and `ended` of the counts belong. */
  readonly period: number;
  /** The earliest time of the work and timers that Operators should hear of, or Infinity. It is negated if there is a timer among them. */
  readonly hint: number;
}

/** A row or an entry that does not have the expected token, with the one that it has. */
export interface Conflict {
  readonly kind: string | undefined;
  readonly key: string;
  readonly token: string | undefined;
}

/**
 * Unless it is 'applied', nothing was changed. A storage that cannot list the conflicts gives 'conflict'. An error says why
 * the server will never take one of the writes.
 */
export type Applied = 'applied' | 'conflict' | Conflict[] | 'locked' | OperantError;

/** What a storage offers within a user's transaction. */
export interface StorageWriter extends Pick<Writer, 'commitsAtOnce' | 'isInMemory' | 'entries'> {
  /** Set if people query its rows with SQL. See `store/json-copies.ts`. */
  readonly keepsJsonCopies?: boolean;
  /** For each id its head, `HEAD_END` and its body. No such text is longer than a few thousand characters. */
  rows(ids: readonly string[]): Promise<(string | null)[]>;
  values(keys: readonly string[]): Promise<(string | null)[]>;
  apply(changes: Changes): Promise<Applied>;
}

/** A take looks at no more lanes than this, those that have been due longest. */
export const LANES_IN_A_TAKE = 256;
/** The jobs of a take are numbered from here, so that their ids have one length. */
export const FIRST_JOB_NUMBER = 1000;

/**
 * For each scheduled lane that does not begin with `GROUPED`, a take removes the due members, and sorts them by class into jobs of at
 * most `MOST_IN_A_JOB`. It gives each row a new status and the present time as that of its queueing, stores each job's entry, and moves the counts to queued.
 */
export interface TakeQuery extends Omit<DueQuery, 'claim'> {
  /** A job's id is this and its number. */
  readonly takeId: string;
  /** The status of a queued row, up to and including `STATUS_END`. `%s` stands for its job. */
  readonly status: string;
  readonly claim?: TakeClaim | undefined;
}

/** A row that is claimed leaves its lane, gets the head, is listed under the lease, and moves the counts to running. */
export interface TakeClaim {
  readonly lease: string;
  /** Each `%s` stands for the present time. */
  readonly head: string;
  /** The row's body must go on with one of these after its token and a tab. */
  readonly policies: readonly string[];
}

/** A read of several lanes of a state, each from after its own mark. */
export interface LaneQuery {
  readonly lanes: readonly { readonly lane: string; readonly mark: Mark }[];
  readonly descending: boolean;
  /** The last time to include. */
  readonly bound: number;
  /** For each lane. */
  readonly limit: number;
}

export interface Storage
  extends StorageWriter,
    Pick<Store, 'now' | 'claims' | 'terms' | 'scan' | 'ids' | 'replicate' | 'scrub' | 'freeBytes' | 'close'>,
    Pick<Reader, 'counts' | 'flows' | 'diagnose' | 'countTerms' | 'oldTransaction'> {
  /** How many operations the default retention keeps at most. Default: any number. */
  readonly mostKept?: number;
  /** Resolves to 'repeated' if the client sent the call twice. The first then took the rows, and its reply is lost. */
  take(query: TakeQuery): Promise<DuePage | 'repeated'>;
  /** Passes on the hints of `Changes`, and 0 whenever some may have been missed. Returns a way to stop. */
  onScheduled(listener: (hint: number) => void): () => void;
  /** The lanes that may have scheduled operations. */
  scheduledLanes(): Promise<string[]>;
  /** For each lane, the times and references that follow its mark. */
  range(state: State, query: LaneQuery): Promise<Mark[][]>;
  /** How many members these lanes have together, from each edge up to the next. */
  histogram(state: State, lanes: readonly string[], edges: readonly number[]): Promise<number[]>;
  /** For each lane, how many members it has up to a time. It may stop counting at `most`. */
  countLanes(state: State, lanes: readonly string[], until: number, most: number): Promise<number[]>;
  /** Housekeeping, which whoever prunes calls every few seconds. */
  tidy?(): Promise<void>;
  within?(pinned: unknown): StorageWriter;
}
