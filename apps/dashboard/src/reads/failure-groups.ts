import { type Filter, lastErrorOf, owesUndos } from '@operant/core';
import type { View } from '../view.ts';
import { describeCause, idOfCause } from './cause.ts';
import type { Reading } from './shared-reads.ts';

/** The operations of one class whose last errors have one cause. */
export interface FailureGroup {
  readonly name: string;
  readonly cause: string;
  readonly description: string;
  count: number;
  lastAt: number;
  /** The id of the one whose error is the latest. */
  lastId: string;
}

export interface Failures {
  total: number;
  /** How many are in no group, because there are too many groups. */
  ungrouped: number;
  /** Largest first. */
  readonly groups: readonly FailureGroup[];
}

const MOST_GROUPS = 5000;

const FILTERS = { owing: { owing: true }, retrying: { retrying: true }, failed: { state: 'failed' } } satisfies Record<
  string,
  Filter
>;

/** Goes through all operations that owe an undo, that wait for another try, or that have failed and owe none. */
export function readFailures(view: View, kind: keyof typeof FILTERS): Promise<Reading<Failures>> {
  return view.readSlowly<Failures>(['failures', kind], async (progress) => {
    const groups = new Map<string, FailureGroup>();
    const counts = { total: 0, ungrouped: 0 };
    const soFar = (): Failures => ({
      ...counts,
      groups: [...groups.values()].sort((a, b) => b.count - a.count || (a.cause < b.cause ? -1 : 1)),
    });
    // One that is retrying can move to a later state during the scan.
    const seen = kind === 'retrying' ? new Set<string>() : undefined;
    for await (const { rows } of view.inspector.scan(FILTERS[kind])) {
      for (const row of rows) {
        if (seen?.has(row.id) || (kind === 'failed' && owesUndos(row))) continue;
        seen?.add(row.id);
        counts.total++;
        const [name, description, at] = [
          row.policy.name,
          describeCause(row),
          (kind === 'owing' ? row.finishedAt : lastErrorOf(row)?.at) ?? 0,
        ];
        const key = `${name}\n${description}`;
        if (!groups.has(key) && groups.size < MOST_GROUPS)
          groups.set(key, { name, cause: idOfCause(description), description, count: 0, lastAt: -1, lastId: '' });
        const group = groups.get(key);
        if (group) group.count++;
        else counts.ungrouped++;
        if (group && at > group.lastAt) Object.assign(group, { lastAt: at, lastId: row.id });
      }
      progress(soFar);
    }
    return soFar();
  });
}
