import { dependencyConsequences } from '../dependencies/consequences.ts';
import { keyConsequences } from '../keys/holders.ts';
import { limitConsequences } from '../limits/room.ts';
import { stepConsequences } from '../steps/stored.ts';
import type { EntryWrite, Group, RowWrite } from '../store/contract.ts';
import { deadlineConsequences } from '../windows/deadlines.ts';

/** What a feature adds to the write of an operation, whoever makes that write. It reads nothing. */
export type Consequences = (write: RowWrite) => EntryWrite[];

const FEATURES: readonly Consequences[] = [
  keyConsequences,
  deadlineConsequences,
  dependencyConsequences,
  limitConsequences,
  stepConsequences,
];

/** Every commit goes through here, so no way of ending or deleting an operation can forget its ties. */
export function withConsequences(group: Group): Group {
  let added: EntryWrite[] | undefined;
  for (const write of group) {
    if (write.kind !== undefined || !(write.before?.ties || write.after?.ties)) continue;
    added ??= [];
    for (const consequences of FEATURES) added.push(...consequences(write));
  }
  return added?.length ? [...group, ...added] : group;
}
