import { newToken } from '../model/ids.ts';
import type { EntryWrite } from '../ports/store.ts';
import { setTimer } from '../ports/writes.ts';

/** The kind of the timers that hold follow-up tasks. The name is part of the stored formats. */
export const FOLLOW_UP = 'follow-up';

/** Work that a write leaves for an Operator. It is plain JSON, and `task` names its handler among the features' `followUps`. */
export interface FollowUpTask {
  readonly task: string;
}

/**
 * The write that stores a task. Commit it with the write that calls for the task, so that a crash cannot part them.
 * `at` is the earliest time at which an Operator does the task. The default means at once. If the store's clock is
 * set back, all tasks fall due at once.
 */
export function followUp<Task extends FollowUpTask>(task: Task, at = 0): EntryWrite {
  return setTimer({ kind: FOLLOW_UP, key: newToken(), at, data: task }, 'any');
}

/** How long the process that stores an urgent task has to do it, before an Operator does. */
const OWN_TIME_MS = 3000;

/** For a task that the storing process does at once. It is stored in case that process dies, and gives no hint, since an Operator need not hurry. */
export function urgentFollowUp<Task extends FollowUpTask>(task: Task, now: number): EntryWrite {
  return { ...followUp(task, now + OWN_TIME_MS), isTimer: false };
}
