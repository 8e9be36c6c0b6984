/**
 * The points at which the core calls a feature. Every member is optional, and they are listed in the order in which an
 * operation meets them. `features/feature.ts` joins the two halves, and says what a feature is given to work with.
 */

import type { Service } from '../base/async/app-lifetime.ts';
import type { OperantError } from '../base/errors.ts';
import type { Ending } from '../model/endings.ts';
import type { Policy } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import type { Draft } from '../model/transitions.ts';
import type { Entry, EntryWrite, Finding, NewEntry, RowWrite, Transaction } from './store.ts';
import type { StoreAccess } from './store-access.ts';

/** What features know of a class. A feature adds its own settings as optional members of an interface that extends this one. */
export interface ClassSettings {
  /** How messages name the class. */
  readonly label: string;
  /** A contract has no code, and serves only for scheduling. */
  readonly isContract: boolean;
  /** Its name, and then its former ones. */
  readonly names: readonly string[];
  readonly policy: Policy;
  /** Brings a stored payload up to the version of the class. */
  readonly upgrade?: (payload: unknown, storedVersion: number) => unknown;
}

/** The half of a feature that needs no app. Only `entriesOf` does I/O, and the others return their argument if they have nothing to change. */
export interface FeatureRules {
  /** The options that the feature adds to `@operation`. Any other is refused as misspelt. */
  readonly classOptions?: readonly string[];
  /** The options that it adds to `schedule`, `dispatch` and the items of `scheduleMany`. `dispatchNow` takes none of them. */
  readonly callOptions?: readonly string[];

  /** The keys of its feature state that stay when an operation is given new work under its old id, as by `ifExists: 'replace'`. */
  readonly keptOnReplace?: readonly string[];
  /** Checks the options of a class, when the class is defined. */
  define?(settings: ClassSettings, options: object): ClassSettings;
  /** Checks the options of a call, and notes them on the draft. `payload` is what the schema made of it. */
  prepare?(draft: Draft, options: object, settings: ClassSettings, payload: unknown): Draft;
  /** Changes a new row before it is stored. */
  onCreate?(row: Row): Row;
  /**
   * Gives an ending to keep an operation from starting now: `canceled`, `failed`, or `postponed` to a later time.
   * The Operator asks before it calls the `queue()` hook, and every claim asks again. So it must be quick, and must not throw.
   * `dispatchNow` and `runNow` ask only at the claim, after the hook.
   */
  refuseStart?(row: Row, now: number): Ending | undefined;
  /**
   * Gives the entries to write together with a row, whoever writes that row. So no way of ending or deleting an
   * operation can forget the feature. It is called only if the row has feature state, before the write or after it.
   */
  derivedWrites?(write: RowWrite): EntryWrite[];
  /** The kinds of entry that `export` copies, with the rules for each. The pages of lists, and derived timers, need no mention. */
  readonly exported?: Readonly<Record<string, EntryTransfer>>;
  /** For `export`: the entries that belong to one operation, and that no scan finds. */
  entriesOf?(access: StoreAccess, row: Row): Promise<NewEntry[]>;
}

/** How the entries of one kind move from one store to another. With no members, each is copied unless the new store has it. */
export interface EntryTransfer {
  /** Set if `entriesOf` gives them, so that they are not scanned for. */
  readonly belongsToOperation?: true;
  /** Leaves out what only holds for the processes of the old store. */
  prepare?(entry: NewEntry<never>): NewEntry;
  /** For an entry that the new store has too: data that keeps both. Default: the stored data. */
  merge?(stored: never, imported: never): unknown;
  /** For an entry of an operation that the new store has too: the references of others there that must not run beside it. */
  rivals?(stored: never, imported: never): string[];
  /** For a setting that the new store has too: its name for a person, if the two differ. */
  conflict?(stored: NewEntry<never>, imported: never): string | false;
}

/** The half of a feature that does I/O. Each app has its own. */
export interface FeatureService extends Service {
  /**
   * Surrounds the storing of the operations of `schedule`, `dispatch` or `scheduleMany`, if any of them has feature state.
   * Resolves to the stored rows. It is not called for the tick of a schedule, and `dispatchNow` calls `beforeActivation`.
   */
  insert?(insertion: Insertion, next: (insertion: Insertion) => Promise<Row[]>): Promise<Row[]>;
  /**
   * Applies the rules of their classes to operations that were stored without them: to these, which are due and must not be
   * queued as they are, or else to all that are provisional.
   */
  applyClasses?(rows?: readonly Row[]): Promise<void>;
  /** Hears of each attempt of this process whose ending is stored. `claimed` is the row while it ran. It must be quick. */
  afterAttempt?(claimed: Row, ending: Ending, runMs: number): void;
  /** Hears of each transaction of this process that has applied, if it changed a row that already had feature state. */
  afterCommit?(transaction: Transaction): void;
  /** For an operation that is made pending by a retry, `unhold` or `dispatchNow`: the writes to go with that, or why it must not be. */
  beforeActivation?(row: Row, activation: Activation): Promise<EntryWrite[] | OperantError>;
  /** Resolves to those of the ended operations that may be deleted. When pruning, it must set `spared` on the others, so that the next scan skips them. */
  beforeDelete?(rows: readonly Row[], by: 'pruning' | 'user'): Promise<readonly Row[]>;

  /** By kind of entry, what an Operator does when entries written by `setTimer` are due. */
  readonly timers?: Readonly<Record<string, TimerHandler>>;
  /** By name, what an Operator does with the tasks that `followUp` has stored. Doing a task twice must do no harm. */
  readonly followUps?: Readonly<Record<string, (tasks: never[]) => Promise<unknown>>>;
  /** Makes what is stored agree with the classes. If `hasTimers` is false, no feature has a timer in the store. */
  onOperatorStart?(hasTimers: boolean): Promise<void>;
  /** Moves timers back to the present, after the store's clock was ahead and has been corrected. */
  onClockSetBack?(now: number): Promise<void>;
  /** Resolves once the work that the feature does in the background has ended. */
  idle?(): Promise<void>;
  /** Stores what the feature has so far only in memory. */
  flush?(): Promise<void>;
  /** Lines for `operant doctor`. */
  diagnose?(options: DoctorOptions): Promise<Finding[]>;
}

export interface DoctorOptions {
  /** Parse every payload that is yet to run, however long that takes. Default: those that fall due first. */
  allPayloads?: boolean;
  /** Replay the unfinished workflows against the present code. That does no work, and writes nothing. */
  replay?: boolean;
}

/** Must delete each of the due entries, or set it to a time after `until`. Resolves to false if it changed no entry. */
export type TimerHandler = (entries: Entry<never>[], until: number) => Promise<unknown>;

/** The operations of one call, on their way into the store. */
export interface Insertion {
  readonly rows: readonly Row[];
  /** In the order of `rows`. */
  readonly drafts: readonly Draft[];
  readonly access: StoreAccess;
  readonly isInUserTransaction: boolean;
  /** Set if no row of a group may be stored before one that comes earlier in the call. */
  readonly keepsOrder?: boolean;
  /** The id of the operation whose run makes this call through `this.app`, if one does. */
  readonly callerId: string | undefined;
  /** The writes that store these rows, with all that must be stored together with them. */
  writesFor(rows: readonly Row[]): Transaction;
  /** Gives a function for a row that must be stored by itself, and undefined for one that is stored with the rest. */
  inserterOf(row: Row): RowInserter | undefined;
}

/** Resolves to the new row, or to the existing operation that is used in its place, and to whether this call wrote that. */
export type RowInserter = (
  row: Row,
  writesFor: Insertion['writesFor'],
  commit: StoreAccess['commit'],
) => Promise<{ row: Row; written: boolean }>;

/** Why an operation is made pending. */
export interface Activation {
  /** Set if it was held, and has not ended. */
  readonly isRelease?: boolean;
  /** Set if it will only do the undos that it owes. */
  readonly isForUndos?: boolean;
  /** The operation whose run asks for it. */
  readonly callerId?: string | undefined;
}
