import type { Changes, ClaimChange, Entry, EntryWrite } from '@operant/core';
import { defined, FLOW_WINDOW_MS, STATES } from '@operant/core';
import { groupBy, partition } from 'es-toolkit';
import { encodeEntry, laneKey, totalField } from './layout.ts';
import { NO_TOKEN } from './scripts/apply.ts';

/** Turns changes into the arguments of the script that applies them. */
export class ApplyPlan {
  readonly arguments: string[] = [];

  constructor(private readonly changes: Changes) {
    const { inserted, updated, deleted, entries, hint } = changes;
    const entriesByKind = entries.length > 0 ? Object.entries(groupBy(entries, ({ kind }) => kind)) : [];
    this.#add('ABSENT', 'bodies', inserted.ids);
    this.#check('ROWS', 'heads', updated.ids.concat(deleted.ids), updated.tokens.concat(deleted.tokens));
    for (const [kind, writes] of entriesByKind) {
      const checked = writes.filter(({ before }) => before !== 'any');
      const tokens = checked.map(({ before }) => (before as Entry | undefined)?.token ?? NO_TOKEN);
      this.#check('ENTRIES', `entry:${kind}`, keysOf(checked), tokens);
    }

    // A full Redis refuses a script only at its first write, and only if that adds data. So a batch of nothing but new
    // operations is refused whole. Any other begins with a removal, and goes through.
    const isOnlyNew = inserted.ids.length > 0 && updated.ids.length + deleted.ids.length === 0;
    if (!isOnlyNew && changes.claimsEnded.length === 0) this.#add('HDEL', 'values', ['']);
    this.#writeClaims();
    this.#writeRows();
    this.#writeIndexes();
    for (const [kind, writes] of entriesByKind) this.#writeEntries(kind, writes);
    this.#writeCounts();
    if (hint < Infinity) this.#add('PUBLISH', 'scheduled', [`${hint}`]);
  }

  /** With two lists, the items are pairs. A first list of one item stands for that item in every pair. */
  #add(name: string, key: string, firsts: readonly string[], seconds?: readonly string[]): void {
    const { length } = seconds ?? firsts;
    if (length === 0) return;
    const list = this.arguments;
    list.push(name, key, `${seconds ? 2 * length : length}`);
    for (let i = 0; i < length; i++) {
      list.push(firsts[i < firsts.length ? i : 0] as string);
      if (seconds) list.push(seconds[i] as string);
    }
  }

  #check(name: string, key: string, keys: readonly string[], tokens: readonly string[]): void {
    this.#add(name, key, keys);
    if (keys.length > 0) this.arguments.push(tokens.join(''));
  }

  #writeRows(): void {
    const { inserted, updated, replaced, deleted, valuesRemoved, valuesAdded } = this.changes;
    this.#add('HEADS', 'heads', updated.heads);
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
      if (state === 'scheduled') this.#add('ZADD', 'due-lanes', ['LT', `${min(times)}`, lane]);
    }
    this.#add('ZREM', 'terms', termsRemoved);
    this.#add('ZADD', 'terms', ['0'], termsAdded);
  }

  #writeClaims(): void {
    const [ended, made] = [idsByLease(this.changes.claimsEnded), idsByLease(this.changes.claimsMade)];
    for (const [lease, ids] of ended) this.#add('SREM', `running:${lease}`, ids);
    for (const [lease, ids] of made) {
      // A lease that had claims before this batch is listed already.
      if (!ended.has(lease)) this.#add('SADD', 'runners', [lease]);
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
    const moved = put.filter(({ before, after }) => before === 'any' || before?.at !== after?.at);
    this.#add('ZADD', times, scoresOf(moved.map(({ after }) => defined(after).at)), keysOf(moved));
  }

  #writeCounts(): void {
    const flow = `flow:${this.changes.period}`;
    let hasFlow = false;
    for (const { queue, name, byState, stored, ended } of this.changes.counts) {
      for (const [index, state] of STATES.entries())
        if (byState[index]) this.#add('HINCRBY', 'totals', [totalField(state, queue, name), `${byState[index]}`]);
      if (stored > 0) this.#add('HINCRBY', flow, [`${queue}\tstored`, `${stored}`]);
      if (ended > 0) this.#add('HINCRBY', flow, [`${queue}\tended`, `${ended}`]);
      hasFlow ||= stored + ended > 0;
    }
    if (hasFlow) this.#add('PEXPIRE', flow, [`${2 * FLOW_WINDOW_MS}`]);
  }
}

function keysOf(writes: readonly EntryWrite[]): string[] {
  return writes.map(({ key }) => key);
}

function scoresOf(times: readonly number[]): string[] {
  return (times.every((time) => time === times[0]) ? times.slice(0, 1) : times).map(String);
}

function min(times: readonly number[]): number {
  return times.reduce((least, time) => Math.min(least, time));
}

function idsByLease(changes: readonly ClaimChange[]): Map<string, string[]> {
  const byLease = new Map<string, string[]>();
  for (const { lease, ids } of changes) byLease.set(lease, byLease.get(lease)?.concat(ids) ?? ids);
  return byLease;
}
