import { isDeepStrictEqual } from 'node:util';
import { checkInteger, checkKeys } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Registry } from '../../definition/registry.ts';
import { countStarts, forgetOldStarts, type GroupState, LIMIT } from './group-state.ts';

/** A group of a limit that is in use now. */
export interface LimitGroup {
  /** The name of the class. */
  readonly name: string;
  readonly group: string | null;
  readonly concurrency: number | null;
  readonly rate: { readonly max: number; readonly per: number } | null;
  /** How many of its operations are queued or running. */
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
  for await (const page of store.scan<GroupState>(LIMIT)) {
    for (const { data: state } of page.filter(({ data }) => !data.ofSchedule)) {
      forgetOldStarts(state, now);
      const { name, group, limit, places: permits, pausedUntil } = state;
      groups.push({
        name,
        group,
        ...limit,
        active: permits.length,
        started: countStarts(state),
        postponedUntil: pausedUntil > now ? new Date(pausedUntil) : null,
      });
    }
    if (groups.length >= most) break;
  }
  return groups.slice(0, most);
}

/** The waitlists of the groups whose class now has other numbers than their entry. */
export async function waitlistsWithChangedLimit(registry: Registry, store: StoreGateway): Promise<string[]> {
  const waitlists: string[] = [];
  for await (const page of store.scan<GroupState>(LIMIT)) {
    for (const { key, data } of page) {
      const limit = registry.find(data.name)?.policy.limit;
      if (limit && !data.ofSchedule && !isDeepStrictEqual(limit, data.limit)) waitlists.push(key);
    }
  }
  return waitlists;
}
