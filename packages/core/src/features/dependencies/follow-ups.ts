import { followUp } from '../../commit/follow-ups.ts';
import { isBlocked } from '../../model/feature-state.ts';
import { hasEnded, type Row, referenceTo, type State } from '../../model/row.ts';
import type { EntryWrite, RowWrite } from '../../ports/store.ts';
import { type DependencyState, dependencyStateOf } from './state.ts';

/** Link these dependants to their dependencies. */
export interface LinkTask {
  readonly task: 'link';
  readonly ids: readonly string[];
}

/** An operation has ended or was deleted: tell its dependants, and release the dependencies that were retained for it. */
export interface NotifyTask extends Pick<DependencyState, 'dependants' | 'after' | 'spares'> {
  readonly task: 'notify';
  /** The reference of that operation. */
  readonly of: string;
  readonly outcome: State | 'deleted';
}

export function linkTask(dependants: readonly Row[], at: number): EntryWrite {
  return followUp<LinkTask>({ task: 'link', ids: dependants.map(({ id }) => id) }, at);
}

/** The follow-up tasks that a write of a row calls for. */
export function dependencyFollowUps({ before, after }: RowWrite): EntryWrite[] {
  if (!before) return [];
  const hadEnded = hasEnded(before.state);
  // A dependant that is retried looks at its dependencies again.
  if (after && !hasEnded(after.state)) return hadEnded && isBlocked(after.features) ? [linkTask([after], 0)] : [];
  if (after && hadEnded) return [];

  const { dependants, after: awaited, spares, watched } = dependencyStateOf(before);
  const mustNotify = !hadEnded && ((dependants && (watched || after?.state !== 'finished')) || spares);
  const mustCleanUp = !after && (dependants?.pages || awaited?.pages || spares);
  if (!mustNotify && !mustCleanUp) return [];
  const outcome = after?.state ?? 'deleted';
  const task: NotifyTask = { task: 'notify', of: referenceTo(before), outcome, dependants, after: awaited, spares };
  // A pass does only the tasks that were due when it began. The task of an operation that never ran is due at time 0, so
  // that one pass carries a failure down a whole chain.
  return [followUp(task, before.state === 'running' ? (after?.finishedAt ?? 0) : 0)];
}
