import type { Entry, EntryQuery, Mark, Row } from '@operant/core';
import { pack } from 'msgpackr';
import type { Connection, Script } from './connection.ts';
import { decodeEntry, decodeRows } from './layout.ts';
import { CLAIMS } from './scripts/claims.ts';
import { RANGE } from './scripts/range.ts';
import { READ } from './scripts/read.ts';

const READ_AT_ONCE = 1000;

export type RowsReply = [ids: string, states: string, bodies: string];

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

  run<T>(script: Script, ...args: (string | number | Buffer)[]): Promise<T> {
    return this.connection.run(script, this.prefix, ...args);
  }

  async rows(ids: readonly string[]): Promise<(Row | undefined)[]> {
    let rows: (Row | undefined)[] = [];
    while (rows.length < ids.length) {
      const reply = await this.run<RowsReply>(READ, pack(ids.slice(rows.length, rows.length + READ_AT_ONCE)));
      rows = rows.length === 0 ? decodeRows(reply) : rows.concat(decodeRows(reply));
    }
    return rows;
  }

  async entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    if (keys.length === 0) return [];
    const texts = await this.connection.call(this.connection.client.hmget(`${this.prefix}entries:${kind}`, ...keys));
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
    const query = [keys, descending, limit, String(bound ?? ''), String(after?.at ?? ''), after?.key ?? ''];
    const flat = await this.run<string[]>(RANGE, pack(query));
    const marks: Mark[] = [];
    for (let i = 0; i < flat.length; i += 2) marks.push({ key: flat[i] as string, at: Number(flat[i + 1]) });
    if (keys.length > 1 || descending)
      marks.sort((a, b) => (a.at - b.at || (a.key < b.key ? -1 : 1)) * (descending ? -1 : 1));
    return marks.slice(0, limit);
  }
}
