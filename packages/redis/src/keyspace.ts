import type { Entry, EntryQuery, Mark, Row } from '@operant/core';
import { inParts } from '@operant/core';
import type { Arguments } from './arguments.ts';
import type { Connection, Script } from './connection.ts';
import { decodeEntry, decodeRow, ELSEWHERE } from './layout.ts';
import { CLAIMS } from './scripts/claims.ts';
import { RANGE } from './scripts/range.ts';

/** No single read may hold up the server. */
const MANY_ROWS = 1000;
const LARGE_PAYLOADS = 64;

export interface RangeQuery {
  readonly descending?: boolean;
  readonly after: Mark | undefined;
  /** The last time to include. */
  readonly bound: number | undefined;
  readonly limit: number;
}

/** The reads of one namespace, which the store and its reader share. */
export class Keyspace {
  constructor(
    readonly connection: Connection,
    readonly prefix: string,
  ) {}

  run<T>(script: Script, args: Arguments | (string | number)[] = []): Promise<T> {
    return this.connection.run(script, this.prefix, args);
  }

  async rows(ids: readonly string[], isRepeat = false): Promise<(Row | undefined)[]> {
    const parts = await Promise.all(
      [...inParts(ids, MANY_ROWS)].map((some) => this.connection.readFields(`${this.prefix}rows`, some)),
    );
    return this.decode(ids, parts, isRepeat);
  }

  /** Takes runs of fields of `rows`, and fetches the large payloads. */
  async decode(ids: readonly string[], parts: (string | null)[][], isRepeat = false): Promise<(Row | undefined)[]> {
    const rows: (Row | undefined)[] = [];
    const large: number[] = [];
    for (const texts of parts) {
      for (let i = 0; i < texts.length; i++) {
        const row = texts[i] ? decodeRow(ids[rows.length] as string, texts[i] as string) : undefined;
        if (row?.payload === ELSEWHERE) large.push(rows.length);
        rows.push(row);
      }
    }
    for (const indexes of inParts(large, LARGE_PAYLOADS)) await this.#addPayloads(rows, indexes, isRepeat);
    return rows;
  }

  /** If a write comes between the two reads, the row has a stale token and cannot be written. */
  async #addPayloads(rows: (Row | undefined)[], indexes: number[], isRepeat: boolean): Promise<void> {
    const payloads = await this.connection.readFields(
      `${this.prefix}payloads`,
      indexes.map((index) => rows[index]?.id as string),
    );
    for (const [at, index] of indexes.entries()) {
      const [row, payload] = [rows[index] as Row, payloads[at]];
      if (payload) Object.assign(row, { payload });
      // It was deleted, or given a small payload.
      else rows[index] = isRepeat ? undefined : (await this.rows([row.id], true))[0];
    }
  }

  async entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    if (keys.length === 0) return [];
    const texts = await this.connection.readFields(`${this.prefix}entries:${kind}`, keys);
    return texts.map((text, index) => (text === null ? undefined : decodeEntry(kind, keys[index] as string, text)));
  }

  async scan(kind: string, { until, after, limit }: EntryQuery): Promise<Entry[]> {
    const found: Entry[] = [];
    // An entry can go, or move, between the two reads. A short page would be taken for the end, so it is filled up.
    for (let from = after; found.length < limit; ) {
      const wanted = limit - found.length;
      const marks = await this.range([`order:${kind}`], { after: from, bound: until, limit: wanted });
      const entries = await this.entries(
        kind,
        marks.map((mark) => mark.key),
      );
      const last = marks[wanted - 1];
      // Only the last entry of a full page is used as a mark, so only that one must not have moved.
      found.push(
        ...entries.filter(
          (entry, index): entry is Entry => !!entry && (marks[index] !== last || entry.at === last?.at),
        ),
      );
      if (!last) break;
      from = last;
    }
    return found;
  }

  async claims(lease?: string): Promise<Map<string, string[]>> {
    if (lease === undefined) return new Map(await this.run<[string, string[]][]>(CLAIMS));
    const ids = await this.connection.call(this.connection.client.smembers(`${this.prefix}claims:${lease}`));
    return new Map(ids.length > 0 ? [[lease, ids]] : []);
  }

  /** The next members of several sorted sets, merged. */
  async range(keys: string[], { descending = false, after, bound, limit }: RangeQuery): Promise<Mark[]> {
    const query = [descending ? 'down' : 'up', limit, bound ?? '', after?.at ?? '', after?.key ?? '', ...keys];
    const flat = await this.run<string[]>(RANGE, query);
    const marks: Mark[] = [];
    for (let i = 0; i < flat.length; i += 2) marks.push({ key: flat[i] as string, at: Number(flat[i + 1]) });
    if (keys.length > 1 || descending)
      marks.sort((a, b) => (a.at - b.at || (a.key < b.key ? -1 : 1)) * (descending ? -1 : 1));
    return marks.slice(0, limit);
  }
}
