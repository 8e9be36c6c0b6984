import type { OperantError } from '../base/errors.ts';
import type { Policy } from '../model/policy.ts';
import type { Row, State } from '../model/row.ts';
import type { Lookup, TermRange } from '../model/terms.ts';

/** The time of an entry that is only ever read by its key. A store need not index it, and so a scan may not find it. */
export const UNORDERED = -1;

/** A record that is not an operation: a job, a lease, a queue. A store attaches no meaning to its kind. */
export interface Entry<Data = unknown> {
  readonly kind: string;
  readonly key: string;
  readonly token: string;
  /** Entries of a kind are ordered by this time, then by key. */
  readonly at: number;
  /** Plain JSON. */
  readonly data: Data;
}

/** An entry that has not been stored. */
export type NewEntry<Data = unknown> = Omit<Entry<Data>, 'token'>;

/** Applies only if the stored row has the token of `before`, or is absent when `before` is. */
export interface RowWrite {
  readonly kind?: undefined;
  readonly key: string;
  readonly before: Row | undefined;
  /** Undefined deletes. */
  readonly after: Row | undefined;
  /** Set where the row is copied from elsewhere. It then does not count towards the rate of its queue. */
  readonly isCopy?: boolean;
}

export interface EntryWrite {
  readonly kind: string;
  readonly key: string;
  /** With `'any'` the write has no condition. */
  readonly before: Entry | undefined | 'any';
  readonly after: Entry | undefined;
  /** Whether the entry's time is when an Operator must act on it. The store then hints at it, as it does at due work. */
  readonly isTimer?: boolean;
  /** The term by which the entry is found, before and after. */
  readonly terms?: { readonly before: string | undefined; readonly after: string | undefined };
}

export type Write = RowWrite | EntryWrite;

/** Writes that all apply, or none of which does. */
export type Transaction = readonly Write[];

/**
 * Whether a transaction applied. With 'locked' it did not, because a user's open SQL transaction holds one of its
 * records. An error says why the server will never take it.
 */
export type Outcome = boolean | 'locked' | OperantError;

/** A position in an ordered scan. The next page begins after it. */
export interface Mark {
  readonly at: number;
  readonly key: string;
}

export interface DueQuery {
  /** The store's present time if undefined, and never later than that. */
  readonly until: number | undefined;
  /** Shared equally among the lanes with due work. With 0, only the times are read. */
  readonly limit: number;
  readonly skipLanes: readonly string[];
  /** If it is set, no other lane is looked at. */
  readonly onlyLanes?: readonly string[];
  /** The kinds of entry that `timers` is to tell of. */
  readonly timerKinds: readonly string[];
  /** How long the caller has to send the jobs, before they count as lost. */
  readonly leaseMs: number;
  /** Set by a caller that has a free slot. If just one row is due, is as it was created and has one of the policies, the take claims it. */
  readonly claim?: { readonly lease: string; readonly policies: readonly Policy[] } | undefined;
}

/** Rows of one class and lane that a store has just queued, and for which it has stored a job's entry. */
export interface TakenJob {
  readonly id: string;
  /** The time of its entry. */
  readonly dueAt: number;
  readonly ids: string[];
  /** For `readPacked`. */
  readonly texts: (string | null)[];
}

export interface DueTimes {
  readonly now: number;
  /** No later than the time of the earliest scheduled row that was not taken and has no group. Null if there is none. */
  readonly next: number | null;
  /** For each of the `timerKinds`, the earliest time of such an entry, or Infinity. */
  readonly timers: readonly number[];
}

export interface DuePage extends DueTimes {
  readonly jobs: TakenJob[];
  /** The row that was claimed, for `readPacked`. There are then no jobs. */
  readonly claimed?: { readonly id: string; readonly text: string } | undefined;
}

export interface EntryQuery {
  readonly until?: number;
  readonly after?: Mark;
  readonly limit: number;
}

export interface EntryPage {
  readonly entries: Entry[];
  /** Undefined at the end. */
  readonly next: Mark | undefined;
}

export interface IdPage {
  readonly ids: string[];
  /** Undefined at the end. */
  readonly next: string | undefined;
}

/** About how many ids an `IdPage` has. */
export const IDS_IN_A_PAGE = 1000;

/** A call to a server gives up after this long, so that users hear of a fault within 10 s. */
export const CALL_TIMEOUT_MS = 8000;

/** The Operator asks at least once a second, so it needs no hint of what is due later than this. */
export const HINTED_WITHIN_MS = 2000;

/** The time in the hint for a resumed operation. A store also gives it when hints may have been missed. */
export const URGENT_HINT = 0;

export interface Replication {
  readonly replicas: number;
  readonly timeout: number;
}

/**
 * How much of a row is read.
 *
 *   whole     with its errors and log lines
 *   bare      without those, so that a try costs the same however many came before
 *   skimmed   for going through many: only its last error, and `UNREAD` in the place of a long payload and its tags
 */
export type Detail = 'whole' | 'bare' | 'skimmed';

/** The payload of a skimmed row, in the place of a long one. No encoded value looks like it. */
export const UNREAD = '?';

/** A row as the store's text, where that text is all of it. */
export type Packed = string | Row;

/** What a producer needs of a store. */
export interface Writer {
  /** How many commits are worth having under way at once. Default 2. */
  readonly commitsAtOnce?: number;
  /** Set by the test kit's store, which has no round trips to share and must work under fake timers. */
  readonly isInMemory?: boolean;
  /** The rows in the order of their ids. Like every read of many records, it ends early at `READ_BYTES`. Default: whole. */
  read(ids: readonly string[], detail?: Detail): Promise<(Row | undefined)[]>;
  entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]>;
  /**
   * Resolves to whether each transaction applied. No two transactions of a batch write the same record.
   * A transaction that finds one of its own tokens has applied before, and counts as applied.
   */
  commit(transactions: readonly Transaction[]): Promise<Outcome[]>;
}

/** Where operations live. It reads, commits and keeps indexes, and knows none of the rules. */
export interface Store extends Writer {
  readonly reader: Reader;
  now(): Promise<number>;
  /**
   * With `unpack`, this is `read` in two steps. It is for rows that wait in memory, where a packed row is several times smaller.
   * `texts` are those that a take or a transport has given, which then need not be read.
   */
  readPacked(ids: readonly string[], detail: Detail, texts?: (string | null)[]): Promise<(Packed | null)[]>;
  unpack(id: string, packed: Packed): Row;
  /** Finds the scheduled rows whose time has come, queues them and records their jobs, in one step. */
  takeDue(query: DueQuery): Promise<DuePage>;
  /** Ended rows that are no longer to be kept, without their errors and log lines. */
  expired(limit: number): Promise<Row[]>;
  /** The ids of running rows by lease: for one lease, or for all. */
  claims(lease?: string): Promise<Map<string, string[]>>;
  terms(ranges: readonly TermRange[]): Promise<string[][]>;
  scan(kind: string, query: EntryQuery): Promise<EntryPage>;
  /** Some ids of rows, in no order. Going on from `next` gives each row that exists throughout, however it changes meanwhile. */
  ids(from: string | undefined): Promise<IdPage>;
  /** Hints that work or a timer due at about that time was committed. Hints may be lost. Returns a way to stop. */
  onScheduled(listener: (at: number, mayBeTimer: boolean) => void): () => void;
  /** Where the store can join a user's transaction. It is given what the store's own `PinTransaction` has made. */
  within?(pinned: unknown): Writer;
  /** Where the store has replicas: resolves to how many of them are known to have these rows. */
  replicate?(ids: readonly string[], replication: Replication): Promise<number>;
  /** Where deleted data can stay in a file that Operant owns: overwrites it. Resolves to a warning if it could not. */
  scrub?(): Promise<string | undefined>;
  /** Where the server has a limit on its memory: how much of that is left. */
  freeBytes?(): Promise<number | undefined>;
  close(): Promise<void>;
}

export interface PageQuery extends Lookup {
  readonly state: State;
  readonly after: Mark | undefined;
  readonly limit: number;
  /** Default: whole. */
  readonly detail?: Detail;
  /** A store may use these to narrow its scan. The caller checks them again. */
  readonly queue?: string;
  readonly from?: number;
  readonly to?: number;
}

export interface Page {
  readonly items: { readonly row: Row; readonly mark: Mark }[];
  /** Undefined at the end. A page may be short, or empty, and still have more after it. */
  readonly next: Mark | undefined;
}

export interface Count {
  readonly state: State;
  readonly queue: string;
  readonly name: string;
  readonly count: number;
}

/** Queues' rates are measured over this long. */
export const FLOW_WINDOW_MS = 60_000;

/** The rates are counted in periods of this length, which is part of the stored formats. */
export const FLOW_PERIOD_MS = 10_000;

/** How many of a queue's operations were stored in one period, and how many ended. */
export interface Flow {
  readonly period: number;
  readonly queue: string;
  readonly stored: number;
  readonly ended: number;
}

/** One line of `operant doctor`. */
export interface Finding {
  readonly check: string;
  readonly level: 'ok' | 'warning' | 'problem';
  readonly message: string;
  readonly fix?: string;
  /** Set if it is an item of `app.attention()`. */
  readonly kind?: string;
}

/** SQL counts by reading, so a count that must be quick stops here. */
export const MOST_COUNTED = 50_000;

/** The members of a lane up to some time. */
export interface LaneFront {
  readonly lane: string;
  readonly first: Mark;
  readonly count: number;
  readonly isLowerBound: boolean;
}

export interface OldTransaction {
  /** Such as "The transaction of server process 81". */
  readonly title: string;
  readonly since: number | undefined;
  readonly remedy: string;
}

/** Reads for people. Nothing that the nine guarantees rest on uses them. */
export interface Reader {
  /** Ended rows come newest first, and others soonest first. Not for running ones, and for queued ones only with a lookup. */
  page(query: PageQuery): Promise<Page>;
  counts(): Promise<Count[]>;
  flows(fromPeriod: number, toPeriod: number): Promise<Flow[]>;
  /** How many are listed from each edge up to the next. Not for queued or running ones. */
  histogram(state: State, edges: readonly number[]): Promise<number[]>;
  /** The lanes that a state may have. Not for queued or running. */
  lanesOf(state: State): Promise<string[]>;
  /** Those of the lanes that have members up to a time, with the first of each. */
  firsts(state: State, lanes: readonly string[], until: number): Promise<Pick<LaneFront, 'lane' | 'first'>[]>;
  /** The same, with how many they have. A caller that makes several calls at once says how many, and they share `MOST_COUNTED`. */
  fronts(state: State, lanes: readonly string[], until: number, calls?: number): Promise<LaneFront[]>;
  /** How many terms lie in a range. It may stop counting at `MOST_COUNTED`. */
  countTerms(range: Pick<TermRange, 'after' | 'before'>): Promise<number>;
  /** Where an open transaction can keep the server from cleaning up: the oldest, if it is doing harm. */
  oldTransaction?(): Promise<OldTransaction | undefined>;
  diagnose(): Promise<Finding[]>;
}
