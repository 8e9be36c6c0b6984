import type { Entry, EntryPage, EntryQuery, LaneQuery, Mark, Row, State } from '@operant/core';
import { chunkByWeight, DEFAULT_LANE, fitting, READ_BYTES } from '@operant/core';
import { chunk, sumBy } from 'es-toolkit';
import type { Arguments } from './arguments.ts';
import type { Connection, Script } from './connection.ts';
import { decodeEntry, lengthElsewhere, lengthWithPayload, type PackedRow, unpackRows } from './layout.ts';
import { CLAIMS } from './scripts/claims.ts';
import { ENTRIES, RANGE } from './scripts/range.ts';
import { ROWS } from './scripts/rows.ts';
import { SIZES } from './scripts/sizes.ts';

/** No single read may hold up the server. */
const MANY_ROWS = 1000;
const MANY_CHARACTERS = 500_000;
/** This many rows of the largest size are about the budget of a read, so they need no measuring. */
const FEW_ROWS = 5;

/** The reads of one namespace, which the store and its reader share. */
export class Keyspace {
  constructor(
    readonly connection: Connection,
    readonly prefix: string,
  ) {}

  run<T>(script: Script, args: Arguments | (string | number)[] = []): Promise<T> {
    return this.connection.run(script, this.prefix, args);
  }

  async rows(ids: readonly string[]): Promise<(Row | undefined)[]> {
    return unpackRows(ids, await this.packedRows(ids));
  }

  /** It ends early at the budget of a read. A row's text says how large its payload is. */
  async packedRows(ids: readonly string[], isRepeat = false): Promise<(PackedRow | null)[]> {
    if (ids.length <= FEW_ROWS) return this.smallRows(ids, isRepeat);
    const texts: (string | null)[] = [];
    for (let left = READ_BYTES; left > 0 && texts.length < ids.length; ) {
      const some = await this.run<(string | null)[]>(ROWS, [
        left,
        ...ids.slice(texts.length, texts.length + MANY_ROWS),
      ]);
      texts.push(...some);
      left -= sumBy(some, lengthWithPayload);
    }
    return this.withPayloads(ids, fitting(texts, lengthWithPayload), isRepeat);
  }

  /** For rows that are expected to be small. Their texts are not measured first, and stay off the heap unless they fit. */
  async smallRows(ids: readonly string[], isRepeat = false): Promise<(PackedRow | null)[]> {
    const texts = await this.bareTexts(ids);
    return this.withPayloads(ids, fitting(texts, lengthWithPayload), isRepeat);
  }

  async sizes(ids: readonly string[]): Promise<number[]> {
    return (await Promise.all(chunk(ids, MANY_ROWS).map((some) => this.run<number[]>(SIZES, some)))).flat();
  }

  /** The texts of rows, without their large payloads, up to the budget of a read. */
  async bareTexts(ids: readonly string[]): Promise<(string | null)[]> {
    const read = (some: readonly string[]): Promise<(Buffer | null)[]> =>
      this.connection.readBytes(`${this.prefix}rows`, some);
    const found = ([] as (Buffer | null)[]).concat(...(await Promise.all(chunk(ids, MANY_ROWS).map(read))));
    return fitting(found, (bytes) => bytes?.length ?? 0).map((bytes) => bytes?.toString() ?? null);
  }

  /** If a write comes between the two reads, the row has a stale token and cannot be written. */
  async withPayloads(
    ids: readonly string[],
    texts: (string | null)[],
    isRepeat = false,
  ): Promise<(PackedRow | null)[]> {
    const packed: (PackedRow | null)[] = [...texts];
    const large: number[] = [];
    for (let index = 0; index < texts.length; index++) if (lengthElsewhere(texts[index]) > 0) large.push(index);
    const complete = async (indexes: number[]): Promise<void> => {
      const payloads = await this.connection.readBytes(
        `${this.prefix}payloads`,
        indexes.map((index) => ids[index] as string),
      );
      for (const [at, index] of indexes.entries()) {
        const payload = payloads[at];
        if (payload) packed[index] = { text: texts[index] as string, payload };
        // It was deleted, or given a small payload.
        else packed[index] = isRepeat ? null : ((await this.packedRows([ids[index] as string], true))[0] ?? null);
      }
    };
    const runs = [...chunkByWeight(large, (index) => lengthElsewhere(texts[index]) / MANY_CHARACTERS)];
    for (const pair of chunk(runs, 2)) await Promise.all(pair.map(complete));
    return packed;
  }

  async entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    if (keys.length === 0) return [];
    const texts = await this.connection.readFields(`${this.prefix}entries:${kind}`, keys);
    return texts.map((text, index) => (text === null ? undefined : decodeEntry(kind, keys[index] as string, text)));
  }

  async scan(
    kind: string,
    { until = Number.MAX_SAFE_INTEGER, after = { at: -1, key: '' }, limit }: EntryQuery,
  ): Promise<EntryPage> {
    const query = ['up', limit, until, kind, after.at, after.key];
    const [keys, texts, found] = await this.run<[string[], string[], number]>(ENTRIES, query);
    const entries = texts.map((text, index) => decodeEntry(kind, keys[index] as string, text));
    return { entries, next: found === limit || entries.length < found ? entries.at(-1) : undefined };
  }

  async claims(lease?: string): Promise<Map<string, string[]>> {
    if (lease === undefined) return new Map(await this.run<[string, string[]][]>(CLAIMS));
    const ids = await this.connection.call(() => this.connection.client.smembers(`${this.prefix}claims:${lease}`));
    return new Map(ids.length > 0 ? [[lease, ids]] : []);
  }

  /** The lanes of a state that may have operations. */
  async lanes(state: State): Promise<string[]> {
    const listed = await this.connection.call(() =>
      this.connection.client.zrange(`${this.prefix}lanes:${state}`, '0', '-1'),
    );
    return [DEFAULT_LANE, ...listed];
  }

  async range(state: State, { lanes, descending, bound, limit }: LaneQuery): Promise<{ mark: Mark }[][]> {
    const starts = lanes.flatMap(({ lane, mark }) => [`lane:${state}:${lane}`, mark.at, mark.key]);
    const found = await this.run<string[][]>(RANGE, [descending ? 'down' : 'up', limit, bound, ...starts]);
    return found.map((flat) => {
      const marks = chunk(flat, 2).map(([key = '', at]) => ({ mark: { key, at: Number(at) } }));
      return descending ? marks.reverse() : marks;
    });
  }
}
