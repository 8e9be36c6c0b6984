import { union } from 'es-toolkit';
import { show } from '../../base/errors.ts';
import { FOLLOW_UP } from '../../commit/follow-ups.ts';
import { CLAIM } from '../../execution/external-claims.ts';
import { QUEUE, type QueueData, VERSIONS } from '../../jobs/queue-entries.ts';
import { EXPORTED_BY_LIMITS } from '../../limits/transfer.ts';
import type { EntryTransfer } from '../../ports/feature.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { NewEntry } from '../../ports/store.ts';

const OF_CORE: Record<string, EntryTransfer> = {
  ...EXPORTED_BY_LIMITS,
  [FOLLOW_UP]: {},
  [CLAIM]: {},
  [QUEUE]: {
    // An Operator notes every queue that it sends to, which is no decision against a pause.
    merge: (stored: QueueData, imported: QueueData) => ({ ...imported, ...stored }),
    conflict: ({ key, data }: NewEntry<QueueData>, imported: QueueData) =>
      !!imported.paused && data.paused === false && `the pause of the queue ${show(key)}`,
  },
  // Its data is null or a list of names. Either way it is written again, which tells readers of a change.
  [VERSIONS]: { merge: (stored: string[] | null, imported: string[]) => stored && union(stored, imported) },
};

/** The kinds of entry that move between stores. Jobs, leases and selections belong to processes, and stay behind. */
export function exportedKinds(features: FeatureSet): Map<string, EntryTransfer> {
  return new Map([...features.exported, ...Object.entries(OF_CORE)]);
}
