import type { Changes, ClaimChange, Entry, EntryWrite } from '@operant/core';
import { defined, FLOW_WINDOW_MS, STATES } from '@operant/core';
import { groupBy, partition } from 'es-toolkit';
import { encodeEntry, laneKey, totalField } from './layout.ts';

/** With two lists, the arguments are pairs. A first list of one item stands for that item in every pair. */
type RedisCommand = readonly [name: string, key: string, firsts: readonly string[], seconds?: readonly string[]];

/** Turns changes into the arguments of the script that applies them. */
export class ApplyPlan {
  readonly #commands: RedisCommand[] = [];
  readonly #entryChecks: [hash: string, keys: string[], tokens: string[]][] = [];

  constructor(private readonly changes: Changes) {
    this.#writeRows();
    this.#writeIndexes();
    this.#writeClaims();
    if (changes.entries.length > 0) this.#writeEntries();
    this.#writeCounts();
    if (changes.hint < Infinity) this.#add('PUBLISH', 'scheduled', [`${changes.hint}`]);
  }

  toArguments(): string[] {
    const { inserted, updated, deleted, valuesAdded } = this.changes;
    const hasDeletions = deleted.ids.length > 0;
    const ids = hasDeletions ? updated.ids.concat(deleted.ids) : updated.ids;
    const tokens = hasDeletions ? updated.tokens.concat(deleted.tokens) : updated.tokens;
    const plan = JSON.stringify([inserted.ids, ids, tokens, updated.heads, this.#entryChecks, this.#commands]);
    return [plan, ...valuesAdded.keys.flatMap((key, index) => [key, valuesAdded.texts[index] as string])];
  }

  #add(...command: RedisCommand): void {
    if ((command[3] ?? command[2]).length > 0) this.#commands.push(command);
  }

  #writeRows(): void {
    const { inserted, replaced, deleted, valuesRemoved } = this.changes;
    this.#add('HSET', 'bodies', inserted.ids, inserted.bodies);
    if (inserted.heads.some(Boolean)) {
      const ids = inserted.ids.filter((_, index) => inserted.heads[index]);
      this.#add('HSET', 'heads', ids, inserted.heads.filter(Boolean));
    }
    this.#add('HSET', 'bodies', replaced.ids, replaced.bodies);
    this.#add('HDEL', 'bodies', deleted.ids);
    this.#add('HDEL', 'heads', deleted.ids);
    this.#add('HDEL', 'values', valuesRemoved);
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

  #writeEntries(): void {
    const keysOf = (writes: readonly EntryWrite[]): string[] => writes.map(({ key }) => key);
    for (const [kind, writes] of Object.entries(groupBy(this.changes.entries, (write) => write.kind))) {
      const [hash, times] = [`entry:${kind}`, `entry-times:${kind}`];
      const checked = writes.filter(({ before }) => before !== 'any');
      const tokens = checked.map(({ before }) => (before as Entry | undefined)?.token ?? '');
      if (checked.length > 0) this.#entryChecks.push([hash, keysOf(checked), tokens]);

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

/** As texts, because Redis is slow to print a Lua number. */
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
