import { groupBy } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import { MINUTE } from '../../base/time/duration.ts';
import { keyFor } from '../../base/values/key-for.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Entry, EntryWrite } from '../../ports/store.ts';
import { deleteEntry, putEntry } from '../../ports/writes.ts';
import { COARSEST, inTimeOrder, keyOfTally, startOfPeriod, type Tally, TIERS } from './entries.ts';
import { PACE, type Pace, withTally } from './pace.ts';
import { Sum } from './sum.ts';

/** A transaction takes in no further report once it has this many writes, which keeps each call to the store short. */
const WRITES_AT_ONCE = 300;

/** What is to be added to one stored tally. */
interface Addition {
  readonly kind: string;
  readonly key: string;
  readonly at: number;
  readonly tallies: Tally[];
}

/** An Operator's part: folds reports into the tallies of every tier, and deletes the tallies that are too old. */
export class ReportFolder {
  #prunedAt = -Infinity;

  /** A report is deleted in the transaction that adds it, so it counts once however many Operators try. */
  async fold(store: StoreGateway, reports: readonly Entry<Tally[]>[]): Promise<void> {
    const additions = new Map<string, Addition>();
    let removals: EntryWrite[] = [];
    let tallies: Tally[] = [];
    for (const report of reports) {
      for (const tally of report.data) addTo(additions, tally);
      tallies.push(...report.data);
      removals.push(deleteEntry(report, report));
      if (additions.size + removals.length < WRITES_AT_ONCE && report !== reports.at(-1)) continue;
      const writes = await Promise.all([
        ...[...additions.values()].map((addition) => writeOf(store, addition)),
        ...Object.values(groupBy(tallies, ([, , name]) => keyFor(name))).map((own) => paceWriteOf(store, own)),
      ]);
      // Another Operator is at the same work. What it leaves is still due.
      if (!(await store.commit([...removals, ...writes]))) return;
      additions.clear();
      [removals, tallies] = [[], []];
    }
    await this.#prune(store);
  }

  async #prune(store: StoreGateway): Promise<void> {
    const now = store.clock.now();
    if (Math.abs(now - this.#prunedAt) < MINUTE) return;
    this.#prunedAt = now;
    for (const { kind, step, keptFor } of [...TIERS, { ...COARSEST, kind: PACE }])
      for await (const old of store.scan(kind, now - keptFor - step))
        await store.commit(old.map((entry) => deleteEntry(entry, 'any')));
  }
}

function addTo(additions: Map<string, Addition>, tally: Tally): void {
  const [time, queue, name] = tally;
  for (const { kind, step } of TIERS) {
    const at = startOfPeriod(time, step);
    const key = keyOfTally(at, queue, name);
    const addition = additions.get(kind + key) ?? { kind, key, at, tallies: [] };
    addition.tallies.push(tally);
    additions.set(kind + key, addition);
  }
}

async function writeOf(store: StoreGateway, { kind, key, at, tallies }: Addition): Promise<EntryWrite> {
  const stored = await store.entry<Tally>(kind, key);
  const [, queue, name] = defined(tallies[0]);
  const data = Sum.of(stored ? [stored.data, ...tallies] : tallies).toTally(at, queue, name);
  return putEntry({ kind, key, at, data }, stored);
}

/** For tallies of one class. */
async function paceWriteOf(store: StoreGateway, tallies: readonly Tally[]): Promise<EntryWrite> {
  const sorted = inTimeOrder(tallies);
  const [at, , key] = defined(sorted.at(-1));
  const stored = await store.entry<Pace>(PACE, key);
  return putEntry({ kind: PACE, key, at, data: sorted.reduce<Pace | undefined>(withTally, stored?.data) }, stored);
}
