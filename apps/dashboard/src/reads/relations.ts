import { type Counts, type Inspector, isRetrying, noCounts, type Row, STATES } from '@operant/core';
import { everyMatch } from './matches.ts';
import type { Query, SearchField } from './search.ts';
import { type Summary, summarize, urgencyOf } from './summary.ts';

export const RELATIONS = ['dependencies', 'dependants', 'children'] as const;
export type Relation = (typeof RELATIONS)[number];

/** The condition of a search that lists each. */
export const SEARCH_FIELD: Readonly<Record<Relation, SearchField>> = {
  dependencies: 'dependenciesOf',
  dependants: 'dependantsOf',
  children: 'parent',
};

/** The operations that are related to one in one way. */
export interface Relatives {
  total: number;
  /** By the name of their class. */
  readonly counts: Map<string, Counts>;
  /** Those that failed come first, and then those that have not ended. */
  mostUrgent: Summary[];
}

const KEPT = 10;

export function mayHave({ features }: Row, relation: Relation): boolean {
  return !!features && { dependencies: 'after', dependants: 'dependants', children: 'children' }[relation] in features;
}

/** Gives the same object after each page, with more in it. */
export async function* relativesOf(inspector: Inspector, id: string, relation: Relation): AsyncGenerator<Relatives> {
  const relatives: Relatives = { total: 0, counts: new Map(), mostUrgent: [] };
  const query: Query = {
    state: undefined,
    states: STATES,
    filter: relation === 'children' ? { parent: id } : {},
    linked: relation === 'children' ? undefined : { id, side: relation },
    needsWholeRows: false,
    isCounted: false,
    accepts: () => true,
  };
  const ofSummary = (item: Summary): number => urgencyOf(item, item.isRetrying);
  const ofRow = (row: Row): number => urgencyOf(row, isRetrying(row));
  for await (const { rows } of everyMatch(inspector, query)) {
    for (const { policy, state } of rows) {
      const counts = relatives.counts.get(policy.name) ?? noCounts();
      counts[state]++;
      relatives.counts.set(policy.name, counts);
    }
    relatives.total += rows.length;
    relatives.mostUrgent = mostUrgentOf(
      [...relatives.mostUrgent, ...mostUrgentOf(rows, ofRow).map(summarize)],
      ofSummary,
    );
    yield relatives;
  }
}

function mostUrgentOf<Item extends { position: string }>(items: readonly Item[], rank: (item: Item) => number): Item[] {
  return items.toSorted((a, b) => rank(a) - rank(b) || (a.position < b.position ? -1 : 1)).slice(0, KEPT);
}
