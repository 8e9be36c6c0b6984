import { hasEnded, type Inspector, type Row, type State } from '@operant/core';
import type { Query } from './search.ts';

/** The order in which operations move, so one that moves on during a scan is met later. */
const LIFE: readonly State[] = ['held', 'waiting', 'scheduled', 'queued', 'running', 'failed', 'finished', 'canceled'];

/** A retry moves an operation back. After a scan of no more rows than this, the first states are read again for those. */
const RESCANNED_UP_TO = 20_000;

export interface Matches {
  readonly rows: readonly Row[];
  /** How many rows have been read in all. */
  readonly scanned: number;
}

/** Each operation that matches and is in one of the states, once, a page at a time. */
export async function* everyMatch(
  inspector: Inspector,
  query: Query,
  states: readonly State[] = LIFE,
): AsyncGenerator<Matches> {
  const { filter, linked, needsWholeRows: isWhole } = query;
  const seen = new Set<string>();
  let scanned = 0;
  const fresh = (rows: readonly Row[]): Row[] =>
    rows.filter((row) => !seen.has(row.position) && query.accepts(row) && seen.add(row.position));
  if (linked) {
    for await (const page of inspector.linked(linked.id, linked.side, { ...filter, state: states }, isWhole)) {
      scanned += page.scanned;
      yield { rows: fresh(page.rows), scanned };
    }
    return;
  }
  const inOrder = LIFE.filter((state) => states.includes(state) && query.states.includes(state));
  for (const [index, state] of [...inOrder, ...inOrder.filter((own) => !hasEnded(own))].entries()) {
    if (index >= inOrder.length && scanned > RESCANNED_UP_TO) return;
    for await (const page of inspector.scan({ ...filter, state }, { isWhole })) {
      if (index < inOrder.length) scanned += page.scanned;
      yield { rows: fresh(page.rows), scanned };
    }
  }
}
