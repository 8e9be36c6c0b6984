import { chunk, groupBy } from 'es-toolkit';
import { chunkByWeight } from '../base/async/chunk-by-weight.ts';
import { defined, OperantError } from '../base/errors.ts';
import type { Row } from '../model/row.ts';
import { fitting } from '../ports/read-budget.ts';
import type { Conflict, StorageWriter } from '../ports/storage.ts';
import type { Detail, Entry, Outcome, Packed, Transaction, Write, Writer } from '../ports/store.ts';
import { recordName } from '../ports/writes.ts';
import { ChangeSet } from './changes.ts';
import { loadHistories, loadLastErrors } from './history.ts';
import type { LongParts } from './row-text.ts';
import { APART, decodeRow, lengthsApart, mayHaveHistory, tokenIn, valueKey, withoutLongContents } from './row-text.ts';

/** No read asks a storage for more rows than this, which keeps each call short. */
const ROWS_AT_ONCE = 1000;
const CHARACTERS_AT_ONCE = 1_000_000;
/** A conflict whose cause is gone when it is looked for is rare. This many in a row mean that the cause cannot be seen. */
const MOST_UNEXPLAINED = 20;

/** Reads rows by id, and commits: all that is needed within a user's transaction. */
export class RowWriter implements Writer {
  readonly commitsAtOnce: number | undefined;
  readonly isInMemory: boolean | undefined;

  constructor(private readonly writer: StorageWriter) {
    this.commitsAtOnce = writer.commitsAtOnce;
    this.isInMemory = writer.isInMemory;
  }

  async read(ids: readonly string[], detail: Detail = 'whole'): Promise<(Row | undefined)[]> {
    const rows = unpackAll(this, ids, await this.readPacked(ids, detail));
    return detail === 'skimmed' ? loadLastErrors(this.writer, rows) : rows;
  }

  async readPacked(ids: readonly string[], detail: Detail, known?: (string | null)[]): Promise<(Packed | null)[]> {
    const found = known ?? (await this.textsOf(ids));
    const texts = detail === 'skimmed' ? found.map((text) => text && withoutLongContents(text)) : found;
    const withHistory = detail === 'whole';
    const isWhole = (text: string | null): boolean =>
      text === null || !(text.includes(APART) || (withHistory && mayHaveHistory(text)));
    if (texts.every(isWhole)) return texts;
    const lengths = texts.map((text) => (isWhole(text) ? undefined : lengthsApart(defined(text))));
    const weigh = (index: number): number => (lengths[index]?.contents ?? 0) + (lengths[index]?.details ?? 0);
    const rows: (Packed | null)[] = [...fitting(texts, (text, index) => (text?.length ?? 0) + weigh(index))];
    const partial = [...rows.keys()].filter((index) => lengths[index]);
    const complete = async (indexes: number[]): Promise<void> => {
      const partsOf = (index: number): (keyof LongParts)[] => LONG_PARTS.filter((part) => lengths[index]?.[part]);
      const keys = indexes.flatMap((index) => partsOf(index).map((part) => valueKey(defined(ids[index]), part)));
      const values = keys.length > 0 ? (await this.writer.values(keys)).reverse() : [];
      for (const index of indexes) {
        const id = defined(ids[index]);
        const long: LongParts = {};
        for (const part of partsOf(index)) long[part] = values.pop() ?? undefined;
        const isCurrent = partsOf(index).every((part) => long[part]?.length === lengths[index]?.[part]);
        rows[index] = isCurrent ? decodeRow(id, defined(texts[index]), long) : await this.#readAgain(id, texts[index]);
      }
    };
    for (const pair of chunk([...chunkByWeight(partial, (index) => weigh(index) / CHARACTERS_AT_ONCE)], 2))
      await Promise.all(pair.map(complete));
    return withHistory ? loadHistories(this.writer, rows) : rows;
  }

  unpack(id: string, packed: Packed): Row {
    return typeof packed === 'string' ? decodeRow(id, packed) : packed;
  }

  async entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    return keys.length === 0 ? [] : this.writer.entries(kind, keys);
  }

  /**
   * A storage applies a batch whole or not at all. Races are rare, so after one the losers are left out and the batch
   * goes again. A batch that meets a lock or a refusal is halved until the transactions that cause it stand alone.
   */
  async commit(transactions: readonly Transaction[], unexplained = 0): Promise<Outcome[]> {
    const applied = await this.writer.apply(new ChangeSet(transactions, this.writer.keepsJsonCopies));
    if (applied === 'applied') return new Array<Outcome>(transactions.length).fill(true);
    if (applied === 'locked' || applied instanceof OperantError) {
      if (transactions.length === 1) return [applied];
      const half = Math.ceil(transactions.length / 2);
      return [...(await this.commit(transactions.slice(0, half))), ...(await this.commit(transactions.slice(half)))];
    }
    const settled = settleConflicts(
      transactions,
      applied === 'conflict' ? await this.#findConflicts(transactions.flat()) : applied,
    );
    const open = transactions.filter((_, index) => settled[index] === undefined);
    if (unexplained === MOST_UNEXPLAINED)
      throw new OperantError('UNAVAILABLE', 'The store keeps refusing a write as out of date, although it is not.');
    const later = open.length > 0 ? await this.commit(open, open.length < settled.length ? 0 : unexplained + 1) : [];
    later.reverse();
    return settled.map((outcome) => outcome ?? defined(later.pop()));
  }

  protected async textsOf(ids: readonly string[]): Promise<(string | null)[]> {
    if (ids.length <= ROWS_AT_ONCE) return ids.length === 0 ? [] : this.writer.rows(ids);
    return (await Promise.all(chunk(ids, ROWS_AT_ONCE).map((some) => this.writer.rows(some)))).flat();
  }

  /** For a row that was written between the read of its text and that of its long parts. */
  async #readAgain(id: string, stale: string | null | undefined): Promise<Row | null> {
    const [text = null] = await this.writer.rows([id]);
    if (text === stale)
      throw new OperantError('UNAVAILABLE', `A part of the operation ${id} is missing from the store.`, { ids: [id] });
    return unpackAll(this, [id], await this.readPacked([id], 'bare', [text]))[0] ?? null;
  }

  async #findConflicts(writes: readonly Write[]): Promise<Conflict[]> {
    const read = async ([kind, own]: [string, Write[]]): Promise<Conflict[]> => {
      const keys = own.map(({ key }) => key);
      const tokens = kind
        ? (await this.writer.entries(kind, keys)).map((entry) => entry?.token)
        : (await this.textsOf(keys)).map((text) => (text === null ? undefined : tokenIn(text)));
      return own.flatMap(({ kind, key, before }, index) =>
        tokens[index] === (before as Entry | undefined)?.token ? [] : { kind, key, token: tokens[index] },
      );
    };
    const conditional = writes.filter(({ before }) => before !== 'any');
    return (await Promise.all(Object.entries(groupBy(conditional, ({ kind = '' }) => kind)).map(read))).flat();
  }
}

function unpackAll(writer: RowWriter, ids: readonly string[], all: readonly (Packed | null)[]): (Row | undefined)[] {
  return all.map((packed, index) => (packed === null ? undefined : writer.unpack(ids[index] as string, packed)));
}

const LONG_PARTS = ['contents', 'details'] as const;

/** Gives undefined for a transaction whose conditions hold. One that finds a token of its own was applied by a call whose reply was lost. */
function settleConflicts(
  transactions: readonly Transaction[],
  conflicts: readonly Conflict[],
): (boolean | undefined)[] {
  const found = new Map(conflicts.map((conflict) => [recordName(conflict), conflict.token]));
  return transactions.map((transaction) => {
    if (!transaction.some((write) => found.has(recordName(write)))) return undefined;
    return transaction.some((write) => write.after !== undefined && found.get(recordName(write)) === write.after.token);
  });
}
