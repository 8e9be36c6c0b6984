import { chunk } from 'es-toolkit';
import { Batcher, type BatchRules } from '../base/async/batcher.ts';
import { OperantError } from '../base/errors.ts';
import { hasStateOfFeature } from '../model/groups.ts';
import { idIn, type Row, referenceTo } from '../model/row.ts';
import type { FeatureSet } from '../ports/feature-set.ts';
import { mapRows, type RowMapper } from '../ports/read-budget.ts';
import type { Detail, Entry, Outcome, Transaction, Write, Writer } from '../ports/store.ts';
import type { StoreAccess } from '../ports/store-access.ts';
import { BATCH_WRITES, distinctRecords, sharedReads, weighTransaction } from './batching.ts';
import { type Commit, waitForLock } from './locks.ts';

/** What a commit needs of the features. */
export type CommitHooks = Pick<FeatureSet, 'withDerivedWrites' | 'afterCommit'>;

/** Reads and commits that share round trips: on the store, or within a user's transaction. */
export class BatchedAccess implements StoreAccess {
  readonly #commits: Batcher<Transaction, boolean, Outcome>;
  /** Commits that found a record locked try again in batches of their own, so that they do not slow down the others. */
  readonly #lockRetries: Batcher<Transaction, boolean, Outcome>;
  readonly #reads = new Map<Detail, (ids: readonly string[]) => Promise<(Row | undefined)[]>>();
  readonly #entryReads = new Map<string, Batcher<string, Entry | undefined>>();

  constructor(
    private readonly writer: Writer,
    readonly hooks: CommitHooks,
  ) {
    const rules: BatchRules<Transaction, boolean, Outcome> = {
      send: (transactions) => writer.commit(transactions),
      deliver: (call, outcome) => {
        if (outcome === 'locked') return waitForLock(call, (again) => this.#lockRetries.enqueue(again));
        if (outcome instanceof OperantError) return call.reject(outcome);
        if (outcome && call.input.some(changesRowWithFeatures)) hooks.afterCommit(call.input);
        call.resolve(outcome);
      },
      weigh: weighTransaction,
      isEager: writer.isInMemory,
      admission: distinctRecords,
      inFlight: writer.commitsAtOnce,
    };
    this.#commits = new Batcher(rules);
    this.#lockRetries = new Batcher(rules);
  }

  commit(transaction: Transaction): Promise<boolean> {
    return this.commitAsIs(this.hooks.withDerivedWrites(transaction));
  }

  /** For a transaction that has its derived writes already. */
  commitAsIs(transaction: Transaction): Promise<boolean> {
    return new Promise((resolve, reject) => this.submit({ input: transaction, resolve, reject }));
  }

  async commitAll(writes: readonly Write[]): Promise<void> {
    for (const part of chunk(writes, BATCH_WRITES)) await this.commit(part);
  }

  /** `commitAsIs` with callbacks in the place of a promise. Every commit passes through here. */
  submit(call: Commit): void {
    this.#commits.enqueue(call);
  }

  read(ids: readonly string[], detail: Detail = 'whole'): Promise<(Row | undefined)[]> {
    let read = this.#reads.get(detail);
    if (!read) {
      read = sharedReads((all) => this.writer.read(all, detail), this.writer.isInMemory);
      this.#reads.set(detail, read);
    }
    return read(ids);
  }

  async readOne(id: string): Promise<Row | undefined> {
    return (await this.read([id]))[0];
  }

  mapRows<T>(ids: readonly string[], map: RowMapper<T>, detail?: Detail): Promise<T[]> {
    return mapRows(this, ids, map, detail);
  }

  mapReferenced<T>(references: readonly string[], map: RowMapper<T>): Promise<T[]> {
    return mapRows(this, references.map(idIn), (row, index) =>
      map(row && referenceTo(row) === references[index] ? row : undefined, index),
    );
  }

  entry<Data>(kind: string, key: string): Promise<Entry<Data> | undefined> {
    let batcher = this.#entryReads.get(kind);
    if (!batcher) {
      batcher = new Batcher({
        send: (keys) => this.writer.entries(kind, keys),
        weigh: () => 1 / BATCH_WRITES,
        isEager: this.writer.isInMemory,
      });
      this.#entryReads.set(kind, batcher);
    }
    return batcher.add(key) as Promise<Entry<Data> | undefined>;
  }
}

function changesRowWithFeatures({ kind, before }: Write): boolean {
  return kind === undefined && hasStateOfFeature(before);
}
