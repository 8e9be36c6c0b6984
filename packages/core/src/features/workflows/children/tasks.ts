import { followUp, urgentFollowUp } from '../../../commit/follow-ups.ts';
import type { ValueList } from '../../../commit/value-list.ts';
import type { PagedList } from '../../../model/feature-state.ts';
import type { Row } from '../../../model/row.ts';
import { hasEnded, listedAt, referenceTo, waitOf } from '../../../model/row.ts';
import type { EntryWrite, RowWrite } from '../../../ports/store.ts';
import { dependencyStateOf } from '../../dependencies/index.ts';
import { childStateOf, isCanceled } from './state.ts';

/** These operations may be waiting for children that have ended. */
export interface WakeTask {
  readonly task: 'wake parents';
  readonly parents: PagedList<string> | undefined;
}

export interface CancelTask extends Pick<Row, 'id' | 'position'> {
  readonly task: 'cancel children';
}

/** A parent has ended, has started afresh or is gone, so the children that were kept for its sake may be pruned. */
export interface ReleaseTask extends Pick<Row, 'id' | 'position'> {
  readonly task: 'release children';
  readonly journal: ValueList | undefined;
  /** Whether pruning has kept any child for its sake. */
  readonly mustRelease: boolean;
  /** The journal is then dropped, once it has been read. */
  readonly isDeleted: boolean;
}

/** The follow-up tasks that a write of a child or a parent calls for. */
export function childFollowUps({ before, after }: RowWrite): EntryWrite[] {
  if (!before) return [];
  const writes: EntryWrite[] = [];
  const urgent = (task: WakeTask | CancelTask, now: number): number => writes.push(urgentFollowUp(task, now));
  const hasJustEnded = !hasEnded(before.state) && (!after || hasEnded(after.state));
  const time = after ? listedAt(after) : 0;

  if (hasJustEnded && childStateOf(before).wakes)
    urgent({ task: 'wake parents', parents: dependencyStateOf(before).dependants }, time);
  const { alsoWakes } = childStateOf(before);
  if (hasJustEnded && alsoWakes)
    urgent({ task: 'wake parents', parents: { length: alsoWakes.length, tail: alsoWakes } }, time);
  const wait = waitOf(after);
  if (wait?.children && !waitOf(before))
    urgent({ task: 'wake parents', parents: { length: 1, tail: [referenceTo(before)] } }, wait.since);

  if (!before.features?.children) return writes;
  const { id, position } = before;
  if (after ? isCanceled(after) && !isCanceled(before) : hasJustEnded)
    urgent({ task: 'cancel children', id, position }, time);
  const mustRelease = !!dependencyStateOf(before).spares;
  const dropsJournal = !after || before.features.continued !== after.features?.continued;
  if (dropsJournal || (hasJustEnded && mustRelease))
    writes.push(
      followUp<ReleaseTask>({
        task: 'release children',
        id,
        position,
        journal: before.features.steps,
        mustRelease,
        isDeleted: dropsJournal,
      }),
    );
  return writes;
}
