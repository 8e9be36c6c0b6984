import type { Eventual } from '../../../base/async/eventual.ts';
import { show } from '../../../base/errors.ts';
import type { JournalEntry } from '../journal/entry.ts';
import type { TaskType } from '../journal/events.ts';
import type { Awaitable } from './awaitable.ts';
import type { Scope } from './scope.ts';

/** One call of `step`, `sleep`, `receive`, `call` or `patched`, as a replay sees it. `task.ts` has what all of them share. */
export interface Request {
  readonly type: TaskType;
  /** The name of its events. */
  readonly name: string;
  readonly number: number | undefined;
  /** That of its entry in the journal. */
  readonly key: string;
  readonly entry: JournalEntry | undefined;
  readonly promise: Awaitable<unknown>;
  /** The step within which it was asked for. */
  readonly outer: Scope | undefined;
  readonly isSettled: boolean;
  /** Whether it has no answer yet, and may still have something going on. */
  readonly isUnfinished: boolean;
  /** False once it has lost a race, and for a receive that nothing awaits. */
  readonly isWanted: boolean;
  /** Whether `begin` has effects outside the operation. Waits are begun and looked at first. */
  readonly isWork: boolean;
  /** Gives the replay its stored answer, or has the replay hold it. The replay waits for a promise. */
  match(): Eventual<void>;
  /** Called for a request that was held, when its turn has come. */
  begin(): Eventual<void>;
  reject(error: unknown): void;
  /** Called in the place of `begin` once nothing new may begin. */
  refuse(error: unknown): void;
}

/** A step or a call that has an undo. */
export interface Undoable {
  /** Does the undo, and notes that in the journal. */
  undo(): Promise<void>;
}

/** As in "the step 'charge'". */
export function titleOf({ type, name }: Pick<Request, 'type' | 'name'>): string {
  return `the ${type} ${show(name)}`;
}
