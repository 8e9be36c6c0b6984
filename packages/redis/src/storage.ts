import { randomUUID } from 'node:crypto';
import type {
  Applied,
  Changes,
  Count,
  DuePage,
  Entry,
  EntryPage,
  EntryQuery,
  Finding,
  Flow,
  IdPage,
  LaneQuery,
  Logger,
  Mark,
  Replication,
  State,
  Storage,
  TakeQuery,
  TermRange,
} from '@operant/core';
import { checkFormat, defined, groupedLaneOf, HEAD_END, lacksItsHead, newerFormat, splitList } from '@operant/core';
import { chunk, range } from 'es-toolkit';
import type { RedisAddress } from './address.ts';
import { prefixOf } from './address.ts';
import { ApplyPlan } from './apply-plan.ts';
import type { Script } from './connection.ts';
import { type Connection, script } from './connection.ts';
import { decodeEntry, laneKey } from './layout.ts';
import { Replicator } from './replicator.ts';
import { APPLY } from './scripts/apply.ts';
import { CLAIMS } from './scripts/claims.ts';
import { HISTOGRAM, TIDY } from './scripts/counting.ts';
import { IDS } from './scripts/ids.ts';
import { LIBRARY } from './scripts/library.ts';
import { ENTRIES, RANGE } from './scripts/range.ts';
import { TAKE } from './scripts/take.ts';
import { TERMS } from './scripts/terms.ts';
import { diagnoseRedis, freeMemory, type IfVolatile } from './server.ts';
import { subscribe } from './subscriber.ts';

/** How often rows are read before a missing head is no longer put down to a write that came between. */
const MOST_READS = 5;

/** Redis keeps everything in memory, so the default retention has a limit in number as well as in time. */
const MOST_KEPT = 1_000_000;
const RANGES_AT_ONCE = 500;

/** A script, so that a Cluster answers from the node that has the namespace. */
const NOW = script(`${LIBRARY} return now()`);

export interface RedisStoreOptions {
  readonly address: RedisAddress;
  readonly namespace: string;
  readonly logger: Logger;
  readonly mostKept?: number;
  /** Default: accept it. */
  readonly ifVolatile?: IfVolatile | undefined;
}

type ApplyReply = number | [hash: string, key: string, token: string][];
type JobReply = [id: string, dueAt: string, head: string, ids: string[], bodies: string[], heads: (string | null)[]];
type TakeReply = [
  now: number,
  next: number | '',
  timers: string[],
  claimed: [id?: string, head?: string, body?: string],
  ...jobs: JobReply[],
];

/** `layout.ts` lists the keys. */
export class RedisStorage implements Storage {
  readonly mostKept: number;
  readonly #prefix: string;
  readonly #replicators = new Map<string, Replicator>();
  /** ioredis sends a command again if its reply is lost. These two let the script see that. */
  readonly #takerId = randomUUID();
  #takes = 0;
  #tidyCursor = '0';

  constructor(
    private readonly connection: Connection,
    private readonly options: RedisStoreOptions,
  ) {
    this.#prefix = prefixOf(options.namespace);
    this.mostKept = options.mostKept ?? MOST_KEPT;
  }

  now(): Promise<number> {
    return this.#run(NOW);
  }

  /** With plain commands, because Lua hashes every byte that it holds. A write can come between the two, which the tokens show. */
  async rows(ids: readonly string[]): Promise<(string | null)[]> {
    for (let reads = 1; ; reads++) {
      const [heads, bodies] = await this.connection.readFields([`${this.#prefix}heads`, `${this.#prefix}bodies`], ids);
      const texts = defined(bodies).map((body, index) => body && (heads?.[index] ?? '') + HEAD_END + body);
      if (!texts.some(lacksItsHead)) return texts;
      // A head that is still missing was deleted by hand, and the body is of no use without it.
      if (reads === MOST_READS) return texts.map((text) => (lacksItsHead(text) ? null : text));
    }
  }

  async values(keys: readonly string[]): Promise<(string | null)[]> {
    return defined((await this.connection.readFields([`${this.#prefix}values`], keys))[0]);
  }

  async entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    if (keys.length === 0) return [];
    const [texts = []] = await this.connection.readFields([`${this.#prefix}entry:${kind}`], keys);
    return texts.map((text, index) => (text === null ? undefined : decodeEntry(kind, keys[index] as string, text)));
  }

  /** It is not async, which would keep the changes in memory until the reply. */
  apply(changes: Changes): Promise<Applied> {
    return this.#run<ApplyReply>(APPLY, new ApplyPlan(changes).arguments).then(toApplied);
  }

  async take(query: TakeQuery): Promise<DuePage | 'repeated'> {
    const reply = await this.#run<TakeReply | number>(TAKE, [JSON.stringify(query), this.#takerId, ++this.#takes]);
    if (typeof reply === 'number') {
      checkFormat(reply);
      return 'repeated';
    }
    const [now, next, timers, [id, head, body], ...jobs] = reply;
    return {
      now,
      next: next === '' ? null : next,
      timers: timers.map((at) => (at === '' ? Infinity : Number(at))),
      claimed: id === undefined ? undefined : { id, text: head + HEAD_END + body },
      jobs: jobs.map(([id, dueAt, head, ids, bodies, heads]) => ({
        id,
        dueAt: Number(dueAt),
        ids,
        texts: bodies.map((body, index) => (heads[index] ?? head) + HEAD_END + body),
      })),
    };
  }

  async scan(
    kind: string,
    { until = Number.MAX_SAFE_INTEGER, after = { at: -1, key: '' }, limit }: EntryQuery,
  ): Promise<EntryPage> {
    const query = ['up', limit, until, kind, after.at, after.key];
    const [keys, texts, found] = await this.#run<[string[], string[], number]>(ENTRIES, query);
    const entries = texts.map((text, index) => decodeEntry(kind, keys[index] as string, text));
    return { entries, next: found === limit || entries.length < found ? entries.at(-1) : undefined };
  }

  async ids(from = '0'): Promise<IdPage> {
    const [cursor, ids] = await this.#run<[string, string[]]>(IDS, [from]);
    return { ids, next: cursor === '0' ? undefined : cursor };
  }

  async claims(lease?: string): Promise<Map<string, string[]>> {
    if (lease === undefined) return new Map(await this.#run<[string, string[]][]>(CLAIMS));
    const ids = await this.connection.call(() => this.connection.client.smembers(`${this.#prefix}running:${lease}`));
    return new Map(ids.length > 0 ? [[lease, ids]] : []);
  }

  async terms(ranges: readonly TermRange[]): Promise<string[][]> {
    const read = (some: TermRange[]): Promise<string[]> => this.#run(TERMS, [JSON.stringify(some)]);
    return (await Promise.all(chunk(ranges, RANGES_AT_ONCE).map(read))).flat().map(splitList);
  }

  /** The lanes that no take looks at are not among the due ones, and are known from the counts. */
  async scheduledLanes(): Promise<string[]> {
    const { connection } = this;
    const [lanes, counts] = await Promise.all([
      connection.call(() => connection.client.zrange(`${this.#prefix}due-lanes`, '0', '-1')),
      this.counts(),
    ]);
    return [
      ...lanes,
      ...new Set(counts.flatMap(({ state, queue }) => (state === 'scheduled' ? groupedLaneOf(queue) : []))),
    ];
  }

  async range(state: State, { lanes, descending, bound, limit }: LaneQuery): Promise<Mark[][]> {
    const starts = lanes.flatMap(({ lane, mark }) => [laneKey(state, lane), mark.at, mark.key]);
    const found = await this.#run<string[][]>(RANGE, [descending ? 'down' : 'up', limit, bound, ...starts]);
    return found.map((flat) => {
      const marks = chunk(flat, 2).map(([key = '', at]) => ({ key, at: Number(at) }));
      return descending ? marks.reverse() : marks;
    });
  }

  histogram(state: State, lanes: readonly string[], edges: readonly number[]): Promise<number[]> {
    const keys = lanes.map((lane) => laneKey(state, lane));
    return this.#run(HISTOGRAM, [JSON.stringify(keys), JSON.stringify(edges.map(String))]);
  }

  countLanes(state: State, lanes: readonly string[], until: number): Promise<number[]> {
    const { connection } = this;
    const count = (lane: string): Promise<number> =>
      connection.call(() => connection.client.zcount(this.#prefix + laneKey(state, lane), '-inf', until));
    return Promise.all(lanes.map(count));
  }

  countTerms({ after, before }: Pick<TermRange, 'after' | 'before'>): Promise<number> {
    const { connection } = this;
    return connection.call(() => connection.client.zlexcount(`${this.#prefix}terms`, `(${after}`, `(${before}`));
  }

  freeBytes(): Promise<number | undefined> {
    return freeMemory(this.connection, this.#prefix);
  }

  async counts(): Promise<Count[]> {
    return Object.entries(await this.#readHash('totals')).flatMap(([field, count]) => {
      const [state, queue, name] = field.split('\t') as [State, string, string];
      return count === '0' ? [] : [{ state, queue, name, count: Number(count) }];
    });
  }

  async flows(fromPeriod: number, toPeriod: number): Promise<Flow[]> {
    const read = async (period: number): Promise<Flow[]> =>
      Object.entries(await this.#readHash(`flow:${period}`)).map(([field, count]) => {
        const [queue, direction] = field.split('\t') as [string, 'stored' | 'ended'];
        return { period, queue, stored: 0, ended: 0, [direction]: Number(count) };
      });
    return (await Promise.all(range(fromPeriod, toPeriod + 1).map(read))).flat();
  }

  async tidy(): Promise<void> {
    this.#tidyCursor = await this.#run(TIDY, [this.#tidyCursor]);
  }

  diagnose(): Promise<Finding[]> {
    return diagnoseRedis(this.connection, this.#prefix, 'store');
  }

  onScheduled(listener: (hint: number) => void): () => void {
    return subscribe(this.options.address, `${this.#prefix}scheduled`, this.options.logger, listener);
  }

  replicate(ids: readonly string[], replication: Replication): Promise<number> {
    const setting = `${replication.replicas}:${replication.timeout}`;
    const { address, logger } = this.options;
    const replicator = this.#replicators.get(setting) ?? new Replicator(address, this.#prefix, replication, logger);
    this.#replicators.set(setting, replicator);
    return replicator.confirm(ids);
  }

  async close(): Promise<void> {
    this.connection.close();
    await Promise.all([...this.#replicators.values()].map((replicator) => replicator.close()));
  }

  #run<T>(script: Script, args: readonly (string | number)[] = []): Promise<T> {
    return this.connection.run(script, this.#prefix, args);
  }

  #readHash(key: string): Promise<Record<string, string>> {
    return this.connection.call(() => this.connection.client.hgetall(this.#prefix + key));
  }
}

function toApplied(reply: ApplyReply): Applied {
  if (typeof reply === 'number') throw newerFormat(reply);
  if (reply.length === 0) return 'applied';
  return reply.map(([hash, key, token]) => ({
    kind: hash === 'heads' ? undefined : hash.slice('entry:'.length),
    key,
    token: token || undefined,
  }));
}
