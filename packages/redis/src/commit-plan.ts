import {
  DEFAULT_LANE,
  defined,
  type Entry,
  type EntryWrite,
  HINTED_WITHIN_MS,
  laneOf,
  listedAt,
  type Row,
  type RowWrite,
  referenceTo,
  Tally,
  type Transaction,
  type Write,
  waitlistRank,
} from '@operant/core';
import type { Arguments } from './arguments.ts';
import { isLarge, writeEntry, writeRow } from './layout.ts';
import { type Items, numbers, Steps, type Values } from './steps.ts';

/** Writes that are alike enough to share their commands. A batch has few of these, however many rows. */
interface Move<Kind extends Write> {
  readonly writes: Kind[];
  keys: Items;
}

const MOVES_SEARCHED = 8;
const NO_ITEMS: Items = { first: 0, count: 0 };

/** Turns transactions into the steps of the commit script, with one command for each move and index. */
export class CommitPlan {
  readonly #steps = new Steps();
  readonly #rows: Move<RowWrite>[] = [];
  readonly #entries: Move<EntryWrite>[] = [];
  /** Rows with feature state are spread over many lanes, so their moves are looked up by the lanes that they leave and enter. */
  readonly #movesByLanes = new Map<string, Move<RowWrite>[]>();
  readonly #waitlisted = { left: [] as string[], joined: [] as string[] };

  /** Leases that had claims before this commit, and so are listed already. */
  readonly #listedLeases = new Set<string | null>();
  /** The earliest time of the work and timers that it writes. */
  #hint = Infinity;

  constructor(transactions: readonly Transaction[]) {
    for (const transaction of transactions) {
      for (const write of transaction) {
        if (write.kind !== undefined) join(this.#entries, write, entriesAlike);
        else if (write.before?.features || write.after?.features) this.#addWithFeatures(write);
        else join(this.#rows, write, rowsAlike);
      }
    }
  }

  /**
   * A full Redis refuses a script only at its first write, and only if that adds data. So a commit that
   * creates operations is refused whole, and one that moves them on, starting with a removal, goes through.
   */
  toArguments(): Arguments {
    const steps = this.#steps;
    // Deletions go last, so that the rows that stay are one run of items.
    for (const moves of this.#movesByLanes.values()) this.#rows.push(...moves);
    const moves = this.#rows.sort((a, b) => Number(!a.writes[0]?.after) - Number(!b.writes[0]?.after));
    const writes = ([] as RowWrite[]).concat(...moves.map((move) => move.writes));
    for (const move of [...moves, ...this.#entries]) move.keys = steps.items<Write>(move.writes, (write) => write.key);

    steps.add('CHECK', 'rows', { first: 0, count: writes.length }, tokensOf(writes));
    for (const { writes, keys } of this.#entries) {
      if (writes[0]?.before !== 'any') steps.add('CHECK', `entries:${writes[0]?.kind}`, keys, tokensOf(writes));
    }
    for (const move of this.#entries) this.#moveEntries(move);
    for (const move of moves) this.#leave(move);
    steps.add('ZREM', 'lines', steps.items(this.#waitlisted.left, String));
    for (const move of moves) this.#enter(move);
    steps.add('ZADD', 'lines', steps.items(this.#waitlisted.joined, String), numbers([0]));
    const staying: Row[] = [];
    for (const { after } of writes) if (after) staying.push(after);
    steps.add('HDEL', 'rows', { first: staying.length, count: writes.length - staying.length });
    steps.add('HSET', 'rows', { first: 0, count: staying.length }, { of: staying, write: writeRow });
    this.#movePayloads(writes);
    this.#count();
    if (this.#hint < Infinity) steps.add('PUBLISH', 'scheduled', steps.item(`${this.#hint}`));
    return steps.toArguments();
  }

  /** The write behind a failed check, from the index of its item. */
  writeAt(index: number): Write | undefined {
    const move = [...this.#rows, ...this.#entries].find(({ keys }) => index < keys.first + keys.count);
    return move?.writes[index - move.keys.first];
  }

  #addWithFeatures(write: RowWrite): void {
    const { before, after } = write;
    const lanes = `${before && laneOf(before)} ${after && laneOf(after)}`;
    const moves = this.#movesByLanes.get(lanes) ?? [];
    this.#movesByLanes.set(lanes, moves);
    join(moves, write, rowsAlike);
    if (before && after && keepsRank(before, after)) return;
    const [left, joined] = [before && waitlistRank(before), after && waitlistRank(after)];
    if (left && left !== joined) this.#waitlisted.left.push(left);
    if (joined && left !== joined) this.#waitlisted.joined.push(joined);
  }

  #leave({ writes, keys }: Move<RowWrite>): void {
    const sample = writes[0]?.before;
    if (!sample || sample.state === 'queued') return;
    if (sample.state === 'running') {
      this.#steps.add('SREM', `claims:${sample.lease}`, keys);
      this.#listedLeases.add(sample.lease);
    } else {
      const members =
        sample.position === sample.id ? keys : this.#steps.items(writes, ({ before }) => referenceTo(defined(before)));
      this.#steps.add('ZREM', `lane:${sample.state}:${laneOf(sample)}`, members);
    }
  }

  #enter({ writes, keys }: Move<RowWrite>): void {
    const steps = this.#steps;
    const { before, after: sample } = defined(writes[0]);
    if (!sample) return;
    if (sample.state === 'queued') return;
    if (sample.state === 'running') {
      if (!this.#listedLeases.has(sample.lease)) {
        // At maxmemory, Redis rejects a script whose first write adds data. Starting with SREM lets this commit through.
        const lease = steps.item(sample.lease as string);
        for (const name of ['SREM', 'SADD']) steps.add(name, 'claimants', lease);
      }
      steps.add('SADD', `claims:${sample.lease}`, keys);
      return;
    }

    const lane = laneOf(sample);
    const rows = writes.map((write) => defined(write.after));
    const times = rows.map(listedAt);
    const earliest = times.reduce((least, time) => Math.min(least, time));
    steps.add(
      'ZADD',
      `lane:${sample.state}:${lane}`,
      sample.position === sample.id ? keys : steps.items(rows, referenceTo),
      numbers(times),
    );
    if (lane !== DEFAULT_LANE) steps.add('LOWER', `lanes:${sample.state}`, steps.item(lane), numbers([earliest]));
    if (sample.state === 'scheduled' && (before || earliest < sample.createdAt + HINTED_WITHIN_MS))
      this.#hint = Math.min(this.#hint, earliest);
  }

  #movePayloads(writes: readonly RowWrite[]): void {
    const changed = writes.filter(
      ({ before, after }) => (isLarge(before) || isLarge(after)) && before?.payload !== after?.payload,
    );
    if (changed.length === 0) return;
    const [stored, dropped] = [
      changed.filter(({ after }) => isLarge(after)),
      changed.filter(({ after }) => !isLarge(after)),
    ];
    const keysOf = (some: RowWrite[]): Items => this.#steps.items(some, ({ key }) => key);
    this.#steps.add('HDEL', 'payloads', keysOf(dropped));
    this.#steps.add('HSET', 'payloads', keysOf(stored), {
      of: stored,
      write: (out, { after }) => out.text(after?.payload ?? ''),
    });
  }

  #count(): void {
    const tally = new Tally();
    for (const { writes } of this.#rows) tally.add(defined(writes[0]), writes.length);
    const add = (command: string, key: string, field: string, count: number): void =>
      this.#steps.add(command, key, this.#steps.item(field), numbers([count]));
    for (const { state, queue, name, count } of tally.counts)
      add('HINCRBY', 'counts', `${state}\t${queue}\t${name}`, count);
    for (const { period, queue, stored, ended } of tally.flows) {
      if (stored > 0) add('TALLY', `flow:${period}`, `${queue}\tstored`, stored);
      if (ended > 0) add('TALLY', `flow:${period}`, `${queue}\tended`, ended);
    }
  }

  #moveEntries({ writes, keys }: Move<EntryWrite>): void {
    const steps = this.#steps;
    const { kind, after } = writes[0] as EntryWrite;
    // A put begins with a removal too, so that a lease can be renewed at maxmemory.
    steps.add('ZREM', `order:${kind}`, after ? { ...keys, count: 1 } : keys);
    if (!after) return void steps.add('HDEL', `entries:${kind}`, keys);
    steps.add('HSET', `entries:${kind}`, keys, {
      of: writes,
      write: (out, write) => writeEntry(out, write.after as Entry),
    });
    const moved = writes.filter(
      (write, index) => index === 0 || (write.before as Entry | undefined)?.at !== write.after?.at,
    );
    const times = moved.map((write) => write.after?.at as number);
    steps.add(
      'ZADD',
      `order:${kind}`,
      moved.length === writes.length ? keys : steps.items(moved, ({ key }) => key),
      numbers(times),
    );
    if (writes.some(({ isTimer }) => isTimer)) for (const at of times) this.#hint = Math.min(this.#hint, at);
  }
}

function join<Kind extends Write>(moves: Move<Kind>[], write: Kind, alike: (a: Kind, b: Kind) => boolean): void {
  for (let i = moves.length - 1; i >= 0 && i >= moves.length - MOVES_SEARCHED; i--) {
    const { writes } = moves[i] as Move<Kind>;
    if (alike(writes[0] as Kind, write)) return void writes.push(write);
  }
  moves.push({ writes: [write], keys: NO_ITEMS });
}

function keepsRank(a: Row, b: Row): boolean {
  return a.permit === b.permit && a.features === b.features && a.policy === b.policy && a.shouldRunAt === b.shouldRunAt;
}

function rowsAlike(a: RowWrite, b: RowWrite): boolean {
  return inSameIndexes(a.before, b.before) && inSameIndexes(a.after, b.after);
}

function inSameIndexes(a: Row | undefined, b: Row | undefined): boolean {
  if (!a || !b) return a === b;
  const sameKindOfId = (a.position === a.id) === (b.position === b.id);
  return a.state === b.state && a.policy === b.policy && a.reason === b.reason && a.lease === b.lease && sameKindOfId;
}

function entriesAlike(a: EntryWrite, b: EntryWrite): boolean {
  return a.kind === b.kind && (a.before === 'any') === (b.before === 'any') && !a.after === !b.after;
}

function tokensOf(writes: readonly Write[]): Values<Write> {
  const of = writes.some((write) => write.before) ? writes : writes.slice(0, 1);
  return { of, write: (out, { before }) => out.text(before === 'any' ? '' : (before?.token ?? '')) };
}
