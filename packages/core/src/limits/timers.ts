/** What an Operator does for the limits. `until` is the time of its pass, or Infinity if it makes no passes. */

import { isEqual } from 'es-toolkit';
import { BATCH_WRITES } from '../commit/batching.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { rewindEntries } from '../commit/timer-entries.ts';
import type { Registry } from '../definition/registry.ts';
import type { WakeUp } from '../model/wake-ups.ts';
import { URGENT_WAKE_UP, WAKE_UP } from '../model/wake-ups.ts';
import type { Entry } from '../ports/store.ts';
import { UNORDERED } from '../ports/store.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';
import type { GroupInUse } from './active-groups.ts';
import { groupsInUse } from './active-groups.ts';
import type { GroupState, LimitIdentity } from './group-state.ts';
import { GROUP, keyOfLimit } from './group-state.ts';
import type { Limiter } from './limiter.ts';
import { limitsByName, numbersOfClass } from './numbers.ts';
import type { SharedState } from './shared-limits.ts';
import { SHARED_LIMIT } from './shared-limits.ts';
import { rewindStarts } from './usage.ts';

/** In the order in which a pass acts on them. */
export const LIMIT_TIMERS = [URGENT_WAKE_UP, WAKE_UP, GROUP, SHARED_LIMIT] as const;

/** For entries of one of `LIMIT_TIMERS`. A worker, which acts only on urgent wake-ups, gives no `until`. */
export async function fireLimitTimers(
  store: StoreGateway,
  limiter: Limiter,
  entries: readonly Entry[],
  until: number | undefined,
): Promise<void> {
  const wakeUps = entries.filter(({ kind }) => kind === WAKE_UP || kind === URGENT_WAKE_UP) as Entry<WakeUp>[];
  await limiter.change((reports) => {
    for (const { kind, key } of entries) {
      if (kind === GROUP) reports.of(key, until);
      else if (kind === SHARED_LIMIT) reports.limits.add(key);
    }
    for (const { data } of wakeUps) {
      const { due = [], scheduled = [], released = [] } = data;
      for (const lane of due) reports.noteArrival(lane, until);
      for (const lane of scheduled) reports.of(lane, until).hasScheduled = true;
      for (const lane of released) reports.of(lane, until).check();
    }
  });
  const changed = new Set(wakeUps.flatMap(({ data }) => (data.changed ? keyOfLimit(data.changed) : [])));
  const isChanged = ({ name, group }: LimitIdentity): boolean =>
    changed.has(keyOfLimit({ name, group })) || changed.has(keyOfLimit({ name, group: null }));
  if (changed.size > 0) await reviewGroups(store, limiter, isChanged);
  await store.commitAll(wakeUps.map((entry) => deleteEntry(entry, 'any')));
}

/** The entry with the numbers of all limits, as the last Operator to start had them. */
const DEPLOYED = { kind: 'deployed limits', key: 'numbers', at: UNORDERED };

/**
 * A group that waits for its rate would not see a limit that a deploy has changed until its existing timer fires. Each pass
 * of a crontab comes here, so the groups are read only if the numbers differ from the last time.
 */
export async function followDeploy(store: StoreGateway, limiter: Limiter, registry: Registry): Promise<void> {
  const data = Object.fromEntries([...limitsByName(registry)].map(([name, { numbers }]) => [name, numbers]));
  if (isEqual((await store.entry(DEPLOYED.kind, DEPLOYED.key))?.data ?? {}, data)) return;
  await reviewGroups(store, limiter, (own) => !isEqual(numbersOfClass(registry, own), own.limit));
  await store.commit([putEntry({ ...DEPLOYED, data }, 'any')]);
}

/** For after the store's clock was set back. */
export async function rewindLimits(store: StoreGateway, now: number): Promise<void> {
  await rewindEntries(store, WAKE_UP, now);
  await rewindEntries<GroupState>(store, GROUP, now, (state) => ({ ...rewindStarts(state, now), checkAt: now }));
  await rewindEntries<SharedState>(store, SHARED_LIMIT, now, (state) => rewindStarts(state, now));
}

async function reviewGroups(
  store: StoreGateway,
  limiter: Limiter,
  isWanted: (group: LimitIdentity) => boolean,
): Promise<void> {
  const wanted: GroupInUse[] = [];
  const reviewAll = (some: GroupInUse[]): Promise<void> =>
    limiter.change((reports) => {
      for (const { kind, key } of some) {
        if (kind === GROUP) reports.of(key).check();
        else reports.limits.add(key);
      }
    });
  for await (const group of groupsInUse(store))
    if (isWanted(group.state) && wanted.push(group) >= BATCH_WRITES) await reviewAll(wanted.splice(0));
  if (wanted.length > 0) await reviewAll(wanted);
}
