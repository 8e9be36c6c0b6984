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
import { type Items, numbers, ScriptCommands, type Values } from './script-commands.ts';

/** Writes that are alike enough to share their commands. A batch has few of these, however many rows. */
interface WriteGroup<Kind extends Write> {
  readonly writes: Kind[];
  keys: Items;
}

const GROUPS_SEARCHED = 8;
const NO_ITEMS: Items = { first: 0, count: 0 };

/** Turns transactions into the commands of the commit script, with one command for each group and index. */
export class CommitPlan {
  readonly #commands = new ScriptCommands();
  readonly #rows: WriteGroup<RowWrite>[] = [];
  readonly #entries: WriteGroup<EntryWrite>[] = [];
  /** Rows with feature state are spread over many lanes, so their groups are looked up by the lanes that they leave and enter. */
  readonly #groupsByLanes = new Map<string, WriteGroup<RowWrite>[]>();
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
    const commands = this.#commands;
    // Deletions go last, so that the rows that stay are one run of items.
    for (const groups of this.#groupsByLanes.values()) this.#rows.push(...groups);
    const groups = this.#rows.sort((a, b) => Number(!a.writes[0]?.after) - Number(!b.writes[0]?.after));
    const writes = ([] as RowWrite[]).concat(...groups.map((group) => group.writes));
    for (const group of [...groups, ...this.#entries])
      group.keys = commands.items<Write>(group.writes, (write) => write.key);

    commands.add('CHECK', 'rows', { first: 0, count: writes.length }, tokensOf(writes));
    for (const { writes, keys } of this.#entries) {
      if (writes[0]?.before !== 'any') commands.add('CHECK', `entries:${writes[0]?.kind}`, keys, tokensOf(writes));
    }
    for (const group of this.#entries) this.#writeEntries(group);
    for (const group of groups) this.#leave(group);
    commands.add('ZREM', 'lines', commands.items(this.#waitlisted.left, String));
    for (const group of groups) this.#enter(group);
    commands.add('ZADD', 'lines', commands.items(this.#waitlisted.joined, String), numbers([0]));
    const staying: Row[] = [];
    for (const { after } of writes) if (after) staying.push(after);
    commands.add('HDEL', 'rows', { first: staying.length, count: writes.length - staying.length });
    commands.add('HSET', 'rows', { first: 0, count: staying.length }, { of: staying, write: writeRow });
    this.#writePayloads(writes);
    this.#count();
    if (this.#hint < Infinity) commands.add('PUBLISH', 'scheduled', commands.item(`${this.#hint}`));
    return commands.toArguments();
  }

  /** The write behind a failed check, from the index of its item. */
  writeAt(index: number): Write | undefined {
    const group = [...this.#rows, ...this.#entries].find(({ keys }) => index < keys.first + keys.count);
    return group?.writes[index - group.keys.first];
  }

  #addWithFeatures(write: RowWrite): void {
    const { before, after } = write;
    const lanes = `${before && laneOf(before)} ${after && laneOf(after)}`;
    const groups = this.#groupsByLanes.get(lanes) ?? [];
    this.#groupsByLanes.set(lanes, groups);
    join(groups, write, rowsAlike);
    if (before && after && keepsRank(before, after)) return;
    const [left, joined] = [before && waitlistRank(before), after && waitlistRank(after)];
    if (left && left !== joined) this.#waitlisted.left.push(left);
    if (joined && left !== joined) this.#waitlisted.joined.push(joined);
  }

  #leave({ writes, keys }: WriteGroup<RowWrite>): void {
    const sample = writes[0]?.before;
    if (!sample || sample.state === 'queued') return;
    if (sample.state === 'running') {
      this.#commands.add('SREM', `claims:${sample.lease}`, keys);
      this.#listedLeases.add(sample.lease);
    } else {
      const members =
        sample.position === sample.id
          ? keys
          : this.#commands.items(writes, ({ before }) => referenceTo(defined(before)));
      this.#commands.add('ZREM', `lane:${sample.state}:${laneOf(sample)}`, members);
    }
  }

  #enter({ writes, keys }: WriteGroup<RowWrite>): void {
    const commands = this.#commands;
    const { before, after: sample } = defined(writes[0]);
    if (!sample) return;
    if (sample.state === 'queued') return;
    if (sample.state === 'running') {
      if (!this.#listedLeases.has(sample.lease)) {
        // At maxmemory, Redis rejects a script whose first write adds data. Starting with SREM lets this commit through.
        const lease = commands.item(sample.lease as string);
        for (const name of ['SREM', 'SADD']) commands.add(name, 'claimants', lease);
      }
      commands.add('SADD', `claims:${sample.lease}`, keys);
      return;
    }

    const lane = laneOf(sample);
    const rows = writes.map((write) => defined(write.after));
    const times = rows.map(listedAt);
    const earliest = times.reduce((least, time) => Math.min(least, time));
    commands.add(
      'ZADD',
      `lane:${sample.state}:${lane}`,
      sample.position === sample.id ? keys : commands.items(rows, referenceTo),
      numbers(times),
    );
    if (lane !== DEFAULT_LANE) commands.add('LOWER', `lanes:${sample.state}`, commands.item(lane), numbers([earliest]));
    if (sample.state === 'scheduled' && (before || earliest < sample.createdAt + HINTED_WITHIN_MS))
      this.#hint = Math.min(this.#hint, earliest);
  }

  #writePayloads(writes: readonly RowWrite[]): void {
    const changed = writes.filter(
      ({ before, after }) => (isLarge(before) || isLarge(after)) && before?.payload !== after?.payload,
    );
    if (changed.length === 0) return;
    const [stored, dropped] = [
      changed.filter(({ after }) => isLarge(after)),
      changed.filter(({ after }) => !isLarge(after)),
    ];
    const keysOf = (some: RowWrite[]): Items => this.#commands.items(some, ({ key }) => key);
    this.#commands.add('HDEL', 'payloads', keysOf(dropped));
    this.#commands.add('HSET', 'payloads', keysOf(stored), {
      of: stored,
      write: (out, { after }) => out.text(after?.payload ?? ''),
    });
  }

  #count(): void {
    const tally = new Tally();
    for (const { writes } of this.#rows) tally.add(defined(writes[0]), writes.length);
    const add = (command: string, key: string, field: string, count: number): void =>
      this.#commands.add(command, key, this.#commands.item(field), numbers([count]));
    for (const { state, queue, name, count } of tally.counts)
      add('HINCRBY', 'counts', `${state}\t${queue}\t${name}`, count);
    for (const { period, queue, stored, ended } of tally.flows) {
      if (stored > 0) add('TALLY', `flow:${period}`, `${queue}\tstored`, stored);
      if (ended > 0) add('TALLY', `flow:${period}`, `${queue}\tended`, ended);
    }
  }

  #writeEntries({ writes, keys }: WriteGroup<EntryWrite>): void {
    const commands = this.#commands;
    const { kind, after } = writes[0] as EntryWrite;
    // A put begins with a removal too, so that a lease can be renewed at maxmemory.
    commands.add('ZREM', `order:${kind}`, after ? { ...keys, count: 1 } : keys);
    if (!after) return void commands.add('HDEL', `entries:${kind}`, keys);
    commands.add('HSET', `entries:${kind}`, keys, {
      of: writes,
      write: (out, write) => writeEntry(out, write.after as Entry),
    });
    const moved = writes.filter(
      (write, index) => index === 0 || (write.before as Entry | undefined)?.at !== write.after?.at,
    );
    const times = moved.map((write) => write.after?.at as number);
    commands.add(
      'ZADD',
      `order:${kind}`,
      moved.length === writes.length ? keys : commands.items(moved, ({ key }) => key),
      numbers(times),
    );
    if (writes.some(({ isTimer }) => isTimer)) for (const at of times) this.#hint = Math.min(this.#hint, at);
  }
}

function join<Kind extends Write>(groups: WriteGroup<Kind>[], write: Kind, alike: (a: Kind, b: Kind) => boolean): void {
  for (let i = groups.length - 1; i >= 0 && i >= groups.length - GROUPS_SEARCHED; i--) {
    const { writes } = groups[i] as WriteGroup<Kind>;
    if (alike(writes[0] as Kind, write)) return void writes.push(write);
  }
  groups.push({ writes: [write], keys: NO_ITEMS });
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
