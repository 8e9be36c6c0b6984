import { checkInteger, checkKeys } from '../base/input/checks.ts';
import { LIMITS } from '../base/limits.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { LimitIdentity } from './group-state.ts';
import { GROUP, type GroupState } from './group-state.ts';
import type { SharedState } from './shared-limits.ts';
import { SHARED_LIMIT } from './shared-limits.ts';
import type { Usage } from './usage.ts';
import { countStarts, forgetOldStarts } from './usage.ts';

/** A group of a limit that is in use now. */
export interface LimitGroup {
  /** The name of the limit, or else of its class. */
  readonly name: string;
  readonly group: string | null;
  readonly concurrency: number | null;
  readonly rate: { readonly max: number; readonly per: number } | null;
  /** How many permits it has out: how many of its operations, or batches, are running or are next to. */
  readonly active: number;
  /** How many starts count against its rate. */
  readonly started: number;
  readonly postponedUntil: Date | null;
}

export async function activeGroups(store: StoreGateway, options: { limit?: number }): Promise<LimitGroup[]> {
  checkKeys('limits()', options, ['limit']);
  const most = checkInteger('limit', options.limit ?? 50, 1, LIMITS.pageSize);
  const now = store.clock.now();
  const groups: LimitGroup[] = [];
  for await (const { state, active } of groupsInUse(store)) {
    forgetOldStarts(state, now);
    const { name, group, limit, pausedUntil } = state;
    const postponedUntil = pausedUntil > now ? new Date(pausedUntil) : null;
    if (groups.push({ name, group, ...limit, active, started: countStarts(state), postponedUntil }) === most) break;
  }
  return groups;
}

export interface GroupInUse {
  readonly kind: string;
  readonly key: string;
  readonly state: LimitIdentity & Usage;
  readonly active: number;
}

/** The groups of shared limits, and then those that have a lane of their own. */
export async function* groupsInUse(store: StoreGateway): AsyncGenerator<GroupInUse> {
  for await (const page of store.scan<SharedState>(SHARED_LIMIT))
    for (const { kind, key, data } of page) yield { kind, key, state: data, active: data.active };
  for await (const page of store.scan<GroupState>(GROUP))
    for (const { kind, key, data } of page)
      if (!data.ofSchedule && !data.isCommon) yield { kind, key, state: data, active: data.permits.length };
}
