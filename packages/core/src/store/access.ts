import { idIn, type Row, referenceTo } from '../state/row.ts';
import { withConsequences } from '../ties/consequences.ts';
import { Batcher, type BatchRules, inParts } from './batcher.ts';
import type { Entry, Group, Outcome, Write, Writer } from './contract.ts';
import { type Commit, waitForLock } from './locks.ts';
import { type Part, project, type ReadSome, readInParts, sizeOf } from './read-budget.ts';

/** One round trip carries about this much, which keeps each call to the server short. */
export const BATCH_WRITES = 1000;
const BATCH_CHARACTERS = 2_000_000;

/** The share of a batch that one write fills. */
export function weighWrite({ kind, before, after }: Write): number {
  if (kind !== undefined || !after) return 1 / BATCH_WRITES;
  const text = sizeOf(after) - (before?.payload === after.payload ? after.payload.length : 0);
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
  readonly #commits: Batcher<Group, boolean, Outcome>;
  /** Commits that found a record locked try again apart from the others, which they would slow down. */
  readonly #retries: Batcher<Group, boolean, Outcome>;
  readonly #reads: ReadSome;
  readonly #entries = new Map<string, Batcher<string, Entry | undefined>>();

  constructor(private readonly writer: Writer) {
    const rules: BatchRules<Group, boolean, Outcome> = {
      send: (groups) => writer.commit(groups),
      deliver: (call, outcome) =>
        outcome === 'locked' ? waitForLock(call, (again) => this.#retries.enqueue(again)) : call.resolve(outcome),
      weigh: weighGroup,
      isEager: writer.isInMemory,
      admission: distinctRecords,
      inFlight: writer.commitsAtOnce,
    };
    this.#commits = new Batcher(rules);
    this.#retries = new Batcher(rules);
    this.#reads = sharedReads((ids) => writer.read(ids), writer.isInMemory);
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
  submit(call: Commit): void {
    this.#commits.enqueue(this.onTied && call.input.some(isTied) ? this.#overheard(call) : call);
  }

  #overheard(call: Commit): Commit {
    const { input, isImpatient } = call;
    const resolve = (won: boolean): void => {
      if (won) this.onTied?.(input);
      call.resolve(won);
    };
    return { input, isImpatient, resolve, reject: (error) => call.reject(error) };
  }

  /** The first rows of these, at least one, and no more than a read may hold. */
  readSome(ids: readonly string[]): Promise<(Row | undefined)[]> {
    return this.#reads(ids);
  }

  async readOne(id: string): Promise<Row | undefined> {
    return (await this.#reads([id]))[0];
  }

  readInParts(ids: readonly string[]): AsyncGenerator<Part> {
    return readInParts(this.#reads, ids);
  }

  /** Keeps of each row only what `pick` makes of it. */
  project<T>(ids: readonly string[], pick: (row: Row | undefined, index: number) => T): Promise<T[]> {
    return project(this.readInParts(ids), pick);
  }

  /** `readInParts` by reference. It gives undefined where the operation is gone, even if another now has its id. */
  async *follow(references: readonly string[]): AsyncGenerator<Part> {
    for await (const { rows, offset } of this.readInParts(references.map(idIn))) {
      const isMeant = (row: Row | undefined, index: number): boolean =>
        !!row && referenceTo(row) === references[offset + index];
      yield { rows: rows.map((row, index) => (isMeant(row, index) ? row : undefined)), offset };
    }
  }

  entry<Data>(kind: string, key: string): Promise<Entry<Data> | undefined> {
    let batcher = this.#entries.get(kind);
    if (!batcher) {
      batcher = new Batcher({
        send: (keys) => this.writer.entries(kind, keys),
        weigh: () => 1 / BATCH_WRITES,
        isEager: this.writer.isInMemory,
      });
      this.#entries.set(kind, batcher);
    }
    return batcher.add(key) as Promise<Entry<Data> | undefined>;
  }
}

/** Joins lists of ids into one read. A list that the read did not get to goes with the next. */
export function sharedReads<T>(
  read: (ids: string[]) => Promise<T[]>,
  isEager: boolean | undefined,
): (ids: readonly string[]) => Promise<T[]> {
  const batcher: Batcher<readonly string[], T[]> = new Batcher({
    isEager,
    deliver: (call, found) =>
      found.length === 0 && call.input.length > 0 ? batcher.enqueue(call) : call.resolve(found),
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
  return (ids) => batcher.add(ids);
}

function isTied({ kind, before }: Write): boolean {
  return kind === undefined && !!before?.ties;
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
