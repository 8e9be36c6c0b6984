import type { Row } from '../state/row.ts';
import { type Clock, StoreClock } from '../time/clock.ts';
import { Amendment, type Decide } from './amendment.ts';
import { Batcher, type BatchRules } from './batcher.ts';
import type { Entry, Group, Store, Write } from './contract.ts';
import type { Persistence } from './persistence.ts';
import { changesBody } from './writes.ts';

/** One round trip carries about this much, which keeps each call to the server short. */
export const BATCH_WRITES = 1000;
const BATCH_CHARACTERS = 2_000_000;

/** The share of a batch that one write fills. */
export function weighWrite({ kind, before, after }: Write): number {
  if (kind !== undefined || !after) return 1 / BATCH_WRITES;
  const text = (changesBody(before, after) ? after.payload.length : 0) + (after.result?.length ?? 0);
  return Math.max(1 / BATCH_WRITES, text / BATCH_CHARACTERS);
}

/** The store as the rest of core uses it: with its clock at hand, and with calls sharing round trips. */
export class StoreClient {
  readonly clock: Clock;
  readonly #commits: Batcher<Group, boolean>;
  /** An id that a user chose can be held by a user's open transaction. Waiting for that must hold up no other write. */
  readonly #contested: Batcher<Group, boolean>;
  readonly #reads: Batcher<readonly string[], (Row | undefined)[]>;

  constructor(
    readonly store: Store,
    clock?: Clock,
  ) {
    this.clock = clock ?? new StoreClock(() => store.now());
    const rules: BatchRules<Group, boolean> = {
      send: (groups) => store.commit(groups),
      weigh: (group) => group.reduce((sum, write) => sum + weighWrite(write), 0),
      admission: distinctRecords,
    };
    this.#commits = new Batcher(rules);
    this.#contested = new Batcher(rules);
    this.#reads = new Batcher({
      send: async (lists) => {
        const rows = await store.read(([] as string[]).concat(...lists));
        let end = 0;
        return lists.map(({ length }) => {
          end += length;
          return rows.slice(end - length, end);
        });
      },
      weigh: (ids) => Math.max(ids.length, 1) / BATCH_WRITES,
    });
  }

  commit(group: Group): Promise<boolean> {
    const contested =
      !group[0]?.before && group.some((write) => write.kind === undefined && !write.before && !isFresh(write));
    return (contested ? this.#contested : this.#commits).add(group);
  }

  read(ids: readonly string[]): Promise<(Row | undefined)[]> {
    return this.#reads.add(ids);
  }

  async readOne(id: string): Promise<Row | undefined> {
    return (await this.read([id]))[0];
  }

  /** Walks the entries of a kind, in order, a page at a time. */
  async *scan<Data>(kind: string, until?: number): AsyncGenerator<Entry<Data>[]> {
    let after: Entry | undefined;
    do {
      const page = await this.store.scan(kind, { until, after, limit: BATCH_WRITES / 4 });
      if (page.length > 0) yield page as Entry<Data>[];
      after = page[BATCH_WRITES / 4 - 1];
    } while (after);
  }

  /** For kinds that have few entries. */
  async all<Data>(kind: string): Promise<Entry<Data>[]> {
    const entries: Entry<Data>[] = [];
    for await (const page of this.scan<Data>(kind)) entries.push(...page);
    return entries;
  }

  /**
   * Writes what `decide` makes of a row. After a lost race it reads the row and decides again.
   * Resolves to the row written, or to undefined once `decide` declines.
   * With `persistence`, store errors are retried until it gives up; the token makes that safe.
   */
  amend(row: Row, decide: Decide, persistence?: Persistence): Promise<Row | undefined> {
    return new Promise((resolve, reject) =>
      new Amendment(this, this.#commits, decide, persistence, resolve, reject).tryOn(row),
    );
  }
}

function isFresh({ kind, before, after }: Write): boolean {
  return kind === undefined && !before && after?.id === after?.position;
}

function distinctRecords(): (group: Group) => boolean {
  const taken = new Set<string>();
  const nameOf = (write: Write): string => (write.kind === undefined ? write.key : `${write.kind}\t${write.key}`);
  return (group) => {
    // Nobody else can know an id that was only just made.
    if (group.every(isFresh)) return true;
    for (const write of group) if (taken.has(nameOf(write))) return false;
    for (const write of group) taken.add(nameOf(write));
    return true;
  };
}
