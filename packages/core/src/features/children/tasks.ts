import type { FollowUpTask } from '../../commit/follow-ups.ts';
import { FOLLOW_UP, followUp } from '../../commit/follow-ups.ts';
import type { ValueList } from '../../commit/value-list.ts';
import type { PagedList } from '../../model/feature-state.ts';
import type { Row } from '../../model/row.ts';
import { hasEnded, listedAt, referenceTo, waitOf } from '../../model/row.ts';
import type { Entry, EntryWrite, RowWrite, Write } from '../../ports/store.ts';
import { dependencyStateOf } from '../dependencies/index.ts';
import { childStateOf, isCanceled } from './state.ts';

/** How long the process that stores an urgent task has to do it, before an Operator does. */
const OWN_TIME_MS = 3000;

/** These operations may be waiting for children that have ended. */
export interface WakeTask {
  readonly task: 'wake parents';
  readonly parents: PagedList<string> | undefined;
}

export interface CancelTask extends Pick<Row, 'id' | 'position'> {
  readonly task: 'cancel children';
}

/** A parent has ended or is gone, so the children that were kept for its sake may be pruned. */
export interface ReleaseTask extends Pick<Row, 'id' | 'position'> {
  readonly task: 'release children';
  readonly journal: ValueList | undefined;
  /** Whether pruning has kept any child for its sake. */
  readonly mustRelease: boolean;
  /** The journal is then dropped, once it has been read. */
  readonly isDeleted: boolean;
}

/** These must not wait for an Operator, so the process that stores one does it at once. It is stored in case that process dies. */
export type UrgentTask = WakeTask | CancelTask;

export function isUrgent(write: Write): write is EntryWrite & { readonly after: Entry<UrgentTask> } {
  if (write.kind !== FOLLOW_UP) return false;
  const task = (write.after?.data as FollowUpTask | undefined)?.task;
  return task === 'wake parents' || task === 'cancel children';
}

/** The follow-up tasks that a write of a child or a parent calls for. */
export function childFollowUps({ before, after }: RowWrite): EntryWrite[] {
  if (!before) return [];
  const writes: EntryWrite[] = [];
  const urgent = (task: UrgentTask, now: number): number =>
    // It gives no hint, since an Operator need not hurry.
    writes.push({ ...followUp(task, now + OWN_TIME_MS), isTimer: false });
  const hasJustEnded = !hasEnded(before.state) && (!after || hasEnded(after.state));
  const time = after ? listedAt(after) : 0;

  if (hasJustEnded && childStateOf(before).wakes)
    urgent({ task: 'wake parents', parents: dependencyStateOf(before).dependants }, time);
  const wait = waitOf(after);
  if (wait?.children && !waitOf(before))
    urgent({ task: 'wake parents', parents: { length: 1, tail: [referenceTo(before)] } }, wait.since);

  if (!before.features?.children) return writes;
  const { id, position } = before;
  if (after ? isCanceled(after) && !isCanceled(before) : hasJustEnded)
    urgent({ task: 'cancel children', id, position }, time);
  const mustRelease = !!dependencyStateOf(before).spares;
  if (!after || (hasJustEnded && mustRelease))
    writes.push(
      followUp<ReleaseTask>({
        task: 'release children',
        id,
        position,
        journal: before.features.steps,
        mustRelease,
        isDeleted: !after,
      }),
    );
  return writes;
}
