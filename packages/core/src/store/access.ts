import { idIn, type Row, referenceTo } from '../state/row.ts';
import { withConsequences } from '../ties/consequences.ts';
import { Batcher, type BatchRules, type Call, inParts } from './batcher.ts';
import type { Entry, Group, Write, Writer } from './contract.ts';
import { changesBody } from './writes.ts';

/** One round trip carries about this much, which keeps each call to the server short. */
export const BATCH_WRITES = 1000;
const BATCH_CHARACTERS = 2_000_000;

/** The share of a batch that one write fills. */
export function weighWrite({ kind, before, after }: Write): number {
  if (kind !== undefined || !after) return 1 / BATCH_WRITES;
  const text = (changesBody(before, after) ? after.payload.length : 0) + (after.result?.length ?? 0);
  // Ties bring further indexes.
  return Math.max((after.ties ? 2 : 1) / BATCH_WRITES, text / BATCH_CHARACTERS);
}

export function weighGroup(group: Group): number {
  return group.length === 1 ? weighWrite(group[0] as Write) : group.reduce((sum, write) => sum + weighWrite(write), 0);
}

/** Reads and commits that share round trips: on the store, or within a user's transaction. */
export class Access {
  /** Hears of each group that has applied and that changes an operation with ties. */
  onTied: ((group: Group) => void) | undefined;
  readonly #commits: Batcher<Group, boolean>;
  /** An id or key that a user chose can be held by a user's open transaction. Waiting for that must hold up no other write. */
  readonly #contested: Batcher<Group, boolean>;
  readonly #reads: Batcher<readonly string[], (Row | undefined)[]>;
  readonly #entries = new Map<string, Batcher<string, Entry | undefined>>();

  constructor(private readonly writer: Writer) {
    const rules: BatchRules<Group, boolean> = {
      send: (groups) => writer.commit(groups),
      weigh: weighGroup,
      isEager: writer.isInMemory,
      admission: distinctRecords,
      inFlight: writer.commitsAtOnce,
    };
    this.#commits = new Batcher(rules);
    this.#contested = new Batcher(rules);
    this.#reads = sharedReads((ids) => writer.read(ids));
  }

  /** Resolves to whether all of the writes applied. */
  commit(group: Group): Promise<boolean> {
    return this.commitAsIs(withConsequences(group));
  }

  /** For a group that has its consequences already. */
  commitAsIs(group: Group): Promise<boolean> {
    return new Promise((resolve, reject) => this.submit({ input: group, resolve, reject }));
  }

  /** For writes that have no conditions, and need not apply together. */
  async commitAll(writes: readonly Write[]): Promise<void> {
    for (const part of inParts(writes, BATCH_WRITES)) await this.commit(part);
  }

  /** `commitAsIs` with no promise. */
  submit(call: Call<Group, boolean>): void {
    const group = call.input;
    const batcher = group.some(isContested) ? this.#contested : this.#commits;
    batcher.enqueue(this.onTied && group.some(isTied) ? this.#overheard(call) : call);
  }

  #overheard(call: Call<Group, boolean>): Call<Group, boolean> {
    const { input } = call;
    const resolve = (won: boolean): void => {
      if (won) this.onTied?.(input);
      call.resolve(won);
    };
    return { input, resolve, reject: (error) => call.reject(error) };
  }

  read(ids: readonly string[]): Promise<(Row | undefined)[]> {
    return this.#reads.add(ids);
  }

  async readOne(id: string): Promise<Row | undefined> {
    return (await this.read([id]))[0];
  }

  /** Gives undefined where the operation is gone, even if another now has its id. */
  async follow(references: readonly string[]): Promise<(Row | undefined)[]> {
    const rows = references.length > 0 ? await this.read(references.map(idIn)) : [];
    return rows.map((row, index) => (row && referenceTo(row) === references[index] ? row : undefined));
  }

  entry<Data>(kind: string, key: string): Promise<Entry<Data> | undefined> {
    let batcher = this.#entries.get(kind);
    if (!batcher) {
      batcher = new Batcher({ send: (keys) => this.writer.entries(kind, keys), weigh: () => 1 / BATCH_WRITES });
      this.#entries.set(kind, batcher);
    }
    return batcher.add(key) as Promise<Entry<Data> | undefined>;
  }
}

/** Joins lists of ids into one read. */
export function sharedReads<T>(read: (ids: string[]) => Promise<T[]>): Batcher<readonly string[], T[]> {
  return new Batcher({
    send: async (lists) => {
      const found = await read(([] as string[]).concat(...lists));
      let end = 0;
      return lists.map(({ length }) => {
        end += length;
        return found.slice(end - length, end);
      });
    },
    weigh: (ids) => Math.max(ids.length, 1) / BATCH_WRITES,
  });
}

function isTied({ kind, before }: Write): boolean {
  return kind === undefined && !!before?.ties;
}

function isContested({ kind, before, after }: Write): boolean {
  if (kind !== undefined) return kind === 'key';
  return !before && after?.id !== after?.position;
}

function isFresh({ kind, before, after }: Write): boolean {
  return kind === undefined && !before && after?.id === after?.position;
}

/** Admits groups to a batch for as long as no two write the same record. */
export function distinctRecords(): (group: Group) => boolean {
  const taken = new Set<string>();
  const nameOf = (write: Write): string => (write.kind === undefined ? write.key : `${write.kind}\t${write.key}`);
  return (group) => {
    // Nobody else can know an id that was only just made.
    if (group.length === 1) return isFresh(group[0] as Write) || taken.size < taken.add(nameOf(group[0] as Write)).size;
    if (group.every(isFresh)) return true;
    for (const write of group) if (taken.has(nameOf(write))) return false;
    for (const write of group) taken.add(nameOf(write));
    return true;
  };
}
