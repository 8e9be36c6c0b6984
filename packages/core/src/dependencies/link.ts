import { OperantError, show } from '../errors.ts';
import { perApp, type Runtime } from '../runtime.ts';
import { type Row, referenceTo } from '../state/row.ts';
import { tie } from '../state/transitions.ts';
import { type Access, BATCH_WRITES } from '../store/access.ts';
import { Batcher } from '../store/batcher.ts';
import type { StoreClient } from '../store/client.ts';
import type { Group } from '../store/contract.ts';
import { append, walk } from '../store/lists.ts';
import { ifLocked } from '../store/locks.ts';
import { updateRow } from '../store/writes.ts';
import type { Eventual } from '../values/eventual.ts';
import { isSetback, Settlement } from './settle.ts';

const PAGE_SIZE = 64;

/** A dependency must exist before its dependant, which is also what rules out cycles. Resolves to the references, by id. */
export async function referencesTo(access: Access, ids: ReadonlySet<string>): Promise<Map<string, string>> {
  const references = new Map<string, string>();
  const all = [...ids];
  for (const [index, reference] of (await access.project(all, (row) => row && referenceTo(row))).entries()) {
    const id = all[index] as string;
    if (!reference) {
      const message = `Nothing was stored, because after names ${show(id)}, which does not exist. It was never stored, or it has been pruned or deleted.`;
      throw new OperantError('NOT_FOUND', message, { ids: [id] });
    }
    references.set(id, reference);
  }
  return references;
}

/** Makes a new row await others. The writes go with its own. */
export function awaiting(
  row: Row,
  references: readonly string[],
  afterFailure: 'run' | undefined,
): { row: Row; writes: Group } {
  const { list, writes } = append(undefined, references, PAGE_SIZE);
  return {
    row: Object.assign(tie(row, { after: list, afterFailure }), { state: 'waiting', token: row.token } as const),
    writes,
  };
}

/** One batch at a time, so that dependants of one operation share a write and do not race for it. */
const linkers = perApp(
  (runtime) =>
    new Batcher<Row, Row | undefined, Eventual<Row | undefined>>({
      inFlight: 1,
      isEager: runtime.isTestKit,
      weigh: () => 1 / BATCH_WRITES,
      send: async (dependants) => {
        const client = (await runtime.client()).impatient;
        // One whose dependency is locked fails alone, and its chore links it later.
        const linkApart = (): Promise<Row | undefined>[] =>
          dependants.map((dependant) => linkAll(runtime, client, [dependant]).then(([row]) => row));
        return linkAll(runtime, client, dependants).catch(ifLocked(linkApart));
      },
    }),
);

/** Notes a dependant on its dependencies, whose endings then tell it. Resolves to its row afterwards. */
export function link(runtime: Runtime, dependant: Row): Promise<Row | undefined> {
  return linkers(runtime).add(dependant);
}

async function linkAll({ events }: Runtime, client: StoreClient, dependants: Row[]): Promise<(Row | undefined)[]> {
  const settlement = new Settlement(client, events);
  const setbacks = new Map<Row, string>();
  const edges = new Map<string, Row[]>();
  const flush = async (): Promise<void> => {
    const all = [...edges];
    edges.clear();
    const markOne = async (dependency: Row | undefined, [reference, waiting]: [string, Row[]]): Promise<void> => {
      const row = await mark(client, dependency, waiting);
      if (row) settlement.know(row);
      if (isSetback(row?.state ?? 'deleted')) for (const dependant of waiting) setbacks.set(dependant, reference);
    };
    for await (const { rows, offset } of client.follow(all.map(([reference]) => reference)))
      await Promise.all(rows.map((row, index) => markOne(row, all[offset + index] as [string, Row[]])));
  };
  for (const dependant of dependants) {
    for await (const references of walk(client, dependant.ties?.after, dependant.ties?.met)) {
      for (const reference of references) edges.get(reference)?.push(dependant) ?? edges.set(reference, [dependant]);
      if (edges.size >= BATCH_WRITES) await flush();
    }
  }
  await flush();
  return Promise.all(dependants.map((dependant) => settlement.settle(dependant, setbacks.get(dependant))));
}

/** Resolves to the row as it stood when it had the marks, or to undefined if it is gone. */
async function mark(client: StoreClient, dependency: Row | undefined, dependants: Row[]): Promise<Row | undefined> {
  const references = dependants.map(referenceTo);
  // A dependant with many watches one at a time.
  const watched = dependants.some(({ ties }) => !ties?.after?.pages) || undefined;
  const addMarks = (row: Row): Group | undefined => {
    if (row.position !== dependency?.position) return undefined;
    const known = row.ties?.dependants;
    const { list, writes } = append(
      known,
      references.filter((reference) => !known?.tail.includes(reference)),
      PAGE_SIZE,
    );
    return [updateRow(row, tie(row, { dependants: list, watched: watched ?? row.ties?.watched })), ...writes];
  };
  return dependency && client.amend(dependency, addMarks);
}
