import { isDeepStrictEqual } from 'node:util';
import type { Registry } from '../definition/registry.ts';
import { checkInteger, checkKeys } from '../input/checks.ts';
import { LIMITS } from '../input/limits.ts';
import type { StoreClient } from '../store/client.ts';
import { countOf, forgetOldStarts, type Ledger, LIMIT } from './ledger.ts';

/** A group of a limit that is in use now. */
export interface LimitGroup {
  /** Of the class. */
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

export async function activeGroups(client: StoreClient, options: { limit?: number }): Promise<LimitGroup[]> {
  checkKeys('limits()', options, ['limit']);
  const most = checkInteger('limit', options.limit ?? 50, 1, LIMITS.pageSize);
  const now = client.clock.now();
  const groups: LimitGroup[] = [];
  for await (const page of client.scan<Ledger>(LIMIT)) {
    for (const { data: ledger } of page.filter(({ data }) => !data.ofSchedule)) {
      forgetOldStarts(ledger, now);
      const { name, group, limit, places, starts, pausedUntil } = ledger;
      groups.push({
        name,
        group,
        ...limit,
        active: places.length,
        started: countOf(starts),
        postponedUntil: pausedUntil > now ? new Date(pausedUntil) : null,
      });
    }
    if (groups.length >= most) break;
  }
  return groups.slice(0, most);
}

/** The lines whose class has other numbers now. One that waits for its rate would not be looked at until its old time. */
export async function linesToReview(registry: Registry, client: StoreClient): Promise<string[]> {
  const lines: string[] = [];
  for await (const page of client.scan<Ledger>(LIMIT)) {
    for (const { key, data } of page) {
      const limit = registry.find(data.name)?.policy.limit;
      if (limit && !data.ofSchedule && !isDeepStrictEqual(limit, data.limit)) lines.push(key);
    }
  }
  return lines;
}
