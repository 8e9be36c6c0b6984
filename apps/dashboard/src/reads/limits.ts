import { formatDuration, type LimitUsage, type StoredLimitChange } from '@operant/core';
import type { View } from '../view.ts';
import type { Reading } from './shared-reads.ts';
import { shorten } from './summary.ts';

/** Those that a failed operation blocks come first, and then those with the most waiting. */
export function readLimits({ inspector, readSlowly }: View): Promise<Reading<LimitUsage[]>> {
  return readSlowly<LimitUsage[]>('limits', async (progress) => {
    const all = new Map<string, LimitUsage>();
    const isBlocked = ({ first }: LimitUsage): number => Number(first?.state === 'failed');
    const soFar = (): LimitUsage[] =>
      [...all.values()].sort(
        (a, b) => isBlocked(b) - isBlocked(a) || b.waiting - a.waiting || (a.key < b.key ? -1 : 1),
      );
    for await (const some of inspector.limitsInUse()) {
      for (const usage of some) all.set(usage.key, usage);
      progress(soFar);
    }
    return soFar();
  });
}

/** What `setLimit` has stored. */
export function readLimitChanges({ app, readSlowly }: View): Promise<Reading<StoredLimitChange[]>> {
  return readSlowly<StoredLimitChange[]>('limit changes', async (progress) => {
    const all: StoredLimitChange[] = [];
    for await (const change of app.limitChanges()) if (all.push(change) % 500 === 0) progress(() => all);
    return all;
  });
}

export function titleOfLimit({ name, group }: Pick<LimitUsage, 'name' | 'group'>): string {
  return group === null ? name : `${name} for “${shorten(group, 60)}”`;
}

export function describeNumbers({ concurrency, rate }: Partial<LimitUsage['limit']>): string {
  const parts = [concurrency && `${concurrency} at once`, rate && `${rate.max} in ${formatDuration(rate.per)}`];
  return parts.filter(Boolean).join(', and ') || 'no limit';
}

/** Which of a limit's own numbers is reached. Undefined if it has room. */
export function describeFullness({ full, limit }: LimitUsage, now: number): string | undefined {
  const until = full?.until === undefined ? '' : ` for another ${formatDuration(Math.max(full.until - now, 0))}`;
  if (full?.by === 'postponement') return `a run has postponed the whole group${until}`;
  if (full?.by === 'rate') return `its rate of ${describeNumbers({ rate: limit.rate })} is used up${until}`;
  return full && `all of its ${describeNumbers({ concurrency: limit.concurrency })} are taken`;
}
