import type { Changes, Entry, EntryWrite, Move, State } from '@operant/core';
import { defined, GROUPED, STATES, UNORDERED, UPGRADE } from '@operant/core';
import { groupBy, partition } from 'es-toolkit';
import { encodeEntry, laneKey, totalField } from './layout.ts';
import { NO_TOKEN } from './scripts/apply.ts';

/** Turns changes into the arguments of the script that applies them. */
export class ApplyPlan {
  /** The first item is a place for the index of the steps. */
  readonly #lists: (string | number)[] = [0];
  readonly #steps: (string | number)[] = [];
  /** The index in Lua's ARGV of each list that has been added. */
  readonly #indexes = new Map<readonly string[], number>();

  constructor(private readonly changes: Changes) {
    const { inserted, updated, moves, deleted, entries, hint } = changes;
    const entriesByKind = entries.length > 0 ? Object.entries(groupBy(entries, ({ kind }) => kind)) : [];
    this.#add('ABSENT', 'bodies', inserted.ids);
    this.#checkRows([...moves, updated, deleted]);
    for (const [kind, writes] of entriesByKind) {
      const checked = writes.filter(({ before }) => before !== 'any');
      const tokens = checked.map(({ before }) => (before as Entry | undefined)?.token ?? NO_TOKEN);
      this.#addWithText('ENTRIES', `entry:${kind}`, keysOf(checked), tokens.join(''));
    }

    // A full Redis refuses a script only at its first write, and only if that adds data. So a batch of nothing but new
    // operations is refused whole. Any other, an upgrade's copies included, goes through, because it begins with a
    // removal: of its claims, or else of a field that never exists.
    const isOnlyNew =
      inserted.ids.length > 0 &&
      moves.length + updated.ids.length + deleted.ids.length === 0 &&
      !entries.some(({ kind }) => kind === UPGRADE);
    if (!isOnlyNew && changes.claimsEnded.length === 0) this.#add('HDEL', 'values', ['']);
    this.#writeClaims();
    this.#writeRows();
    this.#writeIndexes();
    for (const [kind, writes] of entriesByKind) this.#writeEntries(kind, writes);
    this.#writeCounts();
    if (hint < Infinity) this.#add('PUBLISH', 'scheduled', [`${hint}`]);
  }

  get arguments(): (string | number)[] {
    this.#lists[0] = this.#lists.length + 1;
    return this.#lists.concat(this.#steps);
  }

  /** With two lists, the items are pairs. A first list of one item stands for that item in every pair. */
  #add(name: string, key: string, firsts: readonly string[], seconds?: readonly string[]): void {
    const { length } = seconds ?? firsts;
    if (length === 0) return;
    const first = this.#indexOf(firsts);
    this.#steps.push(name, key, length, firsts.length < length ? -first : first, seconds ? this.#indexOf(seconds) : 0);
  }

  /** For the steps that take a list and one text. */
  #addWithText(name: string, key: string, keys: readonly string[], text: string): void {
    if (keys.length > 0) this.#steps.push(name, key, keys.length, this.#indexOf(keys), this.#lists.push(text));
  }

  /** The lists of ids are added one after another, so that one step checks them all. */
  #checkRows(sets: readonly Pick<Move, 'ids' | 'tokens'>[]): void {
    const first = this.#lists.length + 1;
    let tokens = '';
    for (const set of sets) {
      if (set.ids.length === 0) continue;
      this.#indexOf(set.ids);
      tokens += set.tokens.join('');
    }
    if (tokens) this.#steps.push('ROWS', 'heads', this.#lists.length + 1 - first, first, this.#lists.push(tokens));
  }

  #indexOf(list: readonly string[]): number {
    const known = this.#indexes.get(list);
    if (known) return known;
    const index = this.#lists.length + 1;
    for (let i = 0; i < list.length; i++) this.#lists.push(list[i] as string);
    this.#indexes.set(list, index);
    return index;
  }

  #writeRows(): void {
    const { inserted, updated, moves, replaced, deleted, valuesRemoved, valuesAdded } = this.changes;
    for (const { ids, front } of moves) this.#addWithText('MOVE', 'heads', ids, front);
    this.#add('HSET', 'heads', updated.ids, updated.heads);
    this.#add('HSET', 'bodies', inserted.ids, inserted.bodies);
    if (inserted.heads.some(Boolean)) {
      const ids = inserted.ids.filter((_, index) => inserted.heads[index]);
      this.#add('HSET', 'heads', ids, inserted.heads.filter(Boolean));
    }
    this.#add('HSET', 'bodies', replaced.ids, replaced.bodies);
    this.#add('HDEL', 'bodies', deleted.ids);
    this.#add('HDEL', 'heads', deleted.ids);
    this.#add('HDEL', 'values', valuesRemoved);
    this.#add('HSET', 'values', valuesAdded.keys, valuesAdded.texts);
  }

  #writeIndexes(): void {
    const { lanesLeft, lanesEntered, termsRemoved, termsAdded } = this.changes;
    for (const { state, lane, references } of lanesLeft) this.#add('ZREM', laneKey(state, lane), references);
    for (const { state, lane, references, times } of lanesEntered) {
      this.#add('ZADD', laneKey(state, lane), scoresOf(times), references);
      if (state === 'scheduled' && !lane.startsWith(GROUPED))
        this.#add('ZADD', 'due-lanes', ['LT', `${min(times)}`, lane]);
    }
    this.#add('ZREM', 'terms', termsRemoved);
    this.#add('ZADD', 'terms', ['0'], termsAdded);
  }

  #writeClaims(): void {
    const { claimsEnded, claimsMade } = this.changes;
    for (const { lease, ids } of claimsEnded) this.#add('SREM', `running:${lease}`, ids);
    // A lease that had claims before this batch is listed already.
    const listed = new Set(claimsEnded.map(({ lease }) => lease));
    for (const { lease, ids } of claimsMade) {
      if (!listed.has(lease)) this.#add('SADD', 'runners', [lease]);
      listed.add(lease);
      this.#add('SADD', `running:${lease}`, ids);
    }
  }

  #writeEntries(kind: string, writes: readonly EntryWrite[]): void {
    const [hash, times] = [`entry:${kind}`, `entry-times:${kind}`];
    const [put, deleted] = partition(writes, ({ after }) => after !== undefined);
    this.#add('HDEL', hash, keysOf(deleted));
    this.#add('ZREM', times, keysOf(deleted));
    this.#add(
      'HSET',
      hash,
      keysOf(put),
      put.map(({ after }) => encodeEntry(defined(after))),
    );
    const moved = put.filter(
      ({ before, after }) => after?.at !== UNORDERED && (before === 'any' || before?.at !== after?.at),
    );
    this.#add('ZADD', times, scoresOf(moved.map(({ after }) => defined(after).at)), keysOf(moved));
  }

  #writeCounts(): void {
    const [totals, flows]: [Pairs, Pairs] = [
      [[], []],
      [[], []],
    ];
    const note = ([fields, changes]: Pairs, field: string, change: number): void => {
      fields.push(field);
      changes.push(`${change}`);
    };
    for (const { queue, name, byState, stored, ended } of this.changes.counts) {
      for (let i = 0; i < STATES.length; i++)
        if (byState[i]) note(totals, totalField(STATES[i] as State, queue, name), byState[i] as number);
      if (stored > 0) note(flows, `${queue}\tstored`, stored);
      if (ended > 0) note(flows, `${queue}\tended`, ended);
    }
    this.#add('COUNT', 'totals', ...totals);
    this.#add('FLOW', `flow:${this.changes.period}`, ...flows);
  }
}

type Pairs = [fields: string[], changes: string[]];

function keysOf(writes: readonly EntryWrite[]): string[] {
  return writes.map(({ key }) => key);
}

function scoresOf(times: readonly number[]): string[] {
  return (times.every((time) => time === times[0]) ? times.slice(0, 1) : times).map(String);
}

function min(times: readonly number[]): number {
  return times.reduce((least, time) => Math.min(least, time));
}
