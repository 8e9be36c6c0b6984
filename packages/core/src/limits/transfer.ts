import { isEqual } from 'es-toolkit';
import { show } from '../base/errors.ts';
import type { EntryTransfer } from '../ports/feature.ts';
import type { NewEntry } from '../ports/store.ts';
import { GROUP, type GroupState } from './group-state.ts';
import { OVERRIDE, type StoredLimitChange } from './overrides.ts';
import { SHARED_LIMIT, type SharedState } from './shared-limits.ts';

/**
 * A group takes its recent starts and its pause to a new store, and no permits, since no job or run goes along. Its
 * timer is due at once there, which gives out the permits anew.
 */
export const EXPORTED_BY_LIMITS: Record<string, EntryTransfer> = {
  [GROUP]: {
    prepare: (entry: NewEntry<GroupState>): NewEntry<GroupState> => ({
      ...entry,
      at: 0,
      data: { ...entry.data, permits: [], heldBack: undefined, until: 0 },
    }),
  },
  [SHARED_LIMIT]: {
    prepare: (entry: NewEntry<SharedState>): NewEntry<SharedState> => ({
      ...entry,
      at: 0,
      data: { ...entry.data, active: 0, unstarted: 0, holdsBack: false },
    }),
  },
  [OVERRIDE]: {
    conflict: ({ data }: NewEntry<StoredLimitChange>, imported: StoredLimitChange) =>
      !isEqual(data, imported) &&
      `the numbers of the limit ${show(data.name)}${data.group === null ? '' : ` for ${show(data.group)}`}`,
  },
};
