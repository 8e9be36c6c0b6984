import { type Filter, matches, parseFilter } from '../inspection/filter.ts';
import { select } from '../inspection/list.ts';
import type { Runtime } from '../runtime.ts';
import type { State } from '../state/row.ts';
import { type Row, referenceTo } from '../state/row.ts';
import { awaitsOthers } from '../state/ties.ts';
import { type Action, apply } from './actions.ts';
import { checkBulkFilter } from './bulk-filter.ts';

/** The states that each applies to, in the order that operations move, so that one which moves on is met later. */
const STATES_OF = {
  cancel: ['held', 'waiting', 'scheduled', 'queued', 'running'],
  retry: ['failed', 'canceled'],
  reschedule: ['held', 'waiting', 'scheduled', 'queued'],
  delete: ['held', 'waiting', 'scheduled', 'queued', 'failed', 'finished', 'canceled'],
} as const satisfies Record<string, readonly State[]>;

export type BulkVerb = keyof typeof STATES_OF;

/** The states that a bulk action goes through. Someone canceled those operations on purpose, so a retry takes them only if told to. */
export function statesFor(verb: BulkVerb, filter: Filter): State[] {
  if (verb === 'retry' && filter.state === undefined) return ['failed'];
  const { states } = parseFilter(filter, 0);
  return STATES_OF[verb].filter((state) => states.includes(state));
}

/** Goes through the matching operations a page at a time. Resolves to how many it applied to. */
export async function actOnMany(runtime: Runtime, verb: BulkVerb, filter: Filter, each: Action): Promise<number> {
  checkBulkFilter(`${verb}Many()`, filter);
  const { clock, store } = await runtime.client();
  const selection = { ...parseFilter(filter, clock.now()), states: statesFor(verb, filter) };
  const action: Action = (row, now) => (matches(row, selection) ? each(row, now) : undefined);
  let applied = 0;
  const applyTo = async (rows: readonly (Row | undefined)[]): Promise<void> => {
    const client = await runtime.client();
    applied += (await Promise.all(rows.map((row) => apply(runtime, client, row, action)))).filter(Boolean).length;
  };
  // A dependant that is retried while its dependency is still failed would fail again. So those go last, oldest first.
  const isDeferred = (row: Row): boolean => verb === 'retry' && awaitsOthers(row.ties);
  const deferred: string[] = [];
  for await (const rows of select(store, selection)) {
    deferred.push(...rows.filter(isDeferred).map(referenceTo));
    await applyTo(rows.filter((row) => !isDeferred(row)));
  }
  for await (const { rows } of (await runtime.client()).follow(deferred.sort())) {
    for (const wave of inWaves(rows)) await applyTo(wave);
  }
  return applied;
}

/** Cuts rows into runs in which none awaits another. */
function inWaves(rows: readonly (Row | undefined)[]): Row[][] {
  const waves: Map<string, Row>[] = [];
  for (const row of rows.filter((found) => found !== undefined)) {
    const [wave, after] = [waves.at(-1), row.ties?.after];
    if (!wave || after?.pages || after?.tail.some((reference) => wave.has(reference))) waves.push(new Map());
    waves.at(-1)?.set(referenceTo(row), row);
  }
  return waves.map((wave) => [...wave.values()]);
}
