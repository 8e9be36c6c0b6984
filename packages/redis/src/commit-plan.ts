import {
  changesBody,
  type EntryWrite,
  type Group,
  listedAt,
  type Policy,
  type Row,
  type RowWrite,
  type State,
  type Write,
} from '@operant/core';
import { encodeBody, encodeEntry, encodeState, laneIn, memberOf } from './layout.ts';

type Command = [name: string, key: string, args: string[]];

interface Check {
  readonly fields: string[];
  readonly tokens: string[];
  readonly writes: Write[];
}

/** The commands for one kind of transition of one class. A batch has few kinds, however many rows. */
interface Route {
  readonly policy: Policy;
  readonly state: State;
  readonly reason: string | null;
  readonly lease: string | null;
  /** The set that holds such rows, if any, and whether it is sorted. */
  readonly index: string | undefined;
  readonly lane: string | undefined;
  readonly added: string[];
  readonly removed: string[];
  count: number;
  earliest: number;
}

const ROUTES_SEARCHED = 8;

/** Turns groups into the checks and commands of the commit script, with one command for each index. */
export class CommitPlan {
  readonly #checks = new Map<string, Check>();
  readonly #rowCheck = this.#check('state');
  readonly #routes: Route[] = [];
  readonly #states: string[] = [];
  readonly #bodies: string[] = [];
  readonly #deleted: string[] = [];
  readonly #entryCommands = new Map<string, Command>();

  constructor(groups: readonly Group[]) {
    for (const group of groups) {
      for (const write of group) {
        if (write.kind === undefined) this.#addRow(write);
        else this.#addEntry(write);
      }
    }
  }

  /** The script's argument. */
  get message(): unknown[] {
    const checks = [...this.#checks].map(([hash, { fields, tokens }]) => [hash, fields, tokens]);
    const scheduled = this.#routes.filter((route) => route.state === 'scheduled');
    const wakeAt = scheduled.reduce((earliest, route) => Math.min(earliest, route.earliest), Infinity);
    return [checks, this.#commands().filter(([, , args]) => args.length > 0), wakeAt < Infinity ? String(wakeAt) : ''];
  }

  /** The write behind a failed check. */
  writeAt(check: number, field: number): Write {
    return [...this.#checks.values()][check]?.writes[field] as Write;
  }

  /**
   * A full Redis refuses a script only at its first write, and only if that adds data. So a commit that
   * creates operations is refused whole, and one that moves them on, starting with a removal, goes through.
   */
  #commands(): Command[] {
    const commands: Command[] = [['HSET', 'body', this.#bodies]];
    const counts = new Map<string, number>();
    for (const { index, lane, removed } of this.#routes) {
      if (index) commands.push([lane === undefined ? 'SREM' : 'ZREM', index, removed]);
    }
    commands.push(['HDEL', 'state', this.#deleted], ['HDEL', 'body', this.#deleted], ...this.#entryCommands.values());
    commands.push(['HSET', 'state', this.#states]);
    for (const { policy, state, lease, index, lane, added, count, earliest } of this.#routes) {
      const field = `${state}\t${policy.queue}\t${policy.name}`;
      counts.set(field, (counts.get(field) ?? 0) + count);
      if (!index || added.length === 0) continue;
      if (lane === undefined) commands.push(['SADD', index, added], ['SADD', 'claimants', [lease as string]]);
      else commands.push(['ZADD', index, added], ['ZADD', `lanes:${state}`, ['LT', String(earliest), lane]]);
    }
    for (const [field, count] of counts) if (count !== 0) commands.push(['HINCRBY', 'counts', [field, String(count)]]);
    return commands;
  }

  #addRow(write: RowWrite): void {
    const { key, before, after } = write;
    expect(this.#rowCheck, write, before?.token);
    if (before) {
      const route = this.#routeOf(before);
      route.count--;
      if (route.index) route.removed.push(route.lane === undefined ? key : memberOf(before));
    }
    if (!after) return void this.#deleted.push(key);
    this.#states.push(key, encodeState(after));
    if (changesBody(before, after)) this.#bodies.push(key, encodeBody(after));
    const route = this.#routeOf(after);
    route.count++;
    if (route.lane !== undefined) {
      route.added.push(`${listedAt(after)}`, memberOf(after));
      route.earliest = Math.min(route.earliest, listedAt(after));
    } else if (route.index) route.added.push(key);
  }

  #routeOf(row: Row): Route {
    const { policy, state, reason, lease } = row;
    const routes = this.#routes;
    for (let i = routes.length - 1; i >= 0 && i >= routes.length - ROUTES_SEARCHED; i--) {
      const route = routes[i] as Route;
      if (route.state === state && route.policy === policy && route.reason === reason && route.lease === lease)
        return route;
    }
    const lane = state === 'queued' || state === 'running' ? undefined : laneIn(row);
    const index = lane === undefined ? (lease === null ? undefined : `claims:${lease}`) : `lane:${state}:${lane}`;
    const route = { policy, state, reason, lease, index, lane, added: [], removed: [], count: 0, earliest: Infinity };
    routes.push(route);
    return route;
  }

  #addEntry(write: EntryWrite): void {
    const { kind, key, before, after } = write;
    if (before !== 'any') expect(this.#check(`entries:${kind}`), write, before?.token);
    const add = (name: string, target: string, ...args: string[]): void => {
      const command = this.#entryCommands.get(name + target) ?? [name, target, []];
      this.#entryCommands.set(name + target, command);
      command[2].push(...args);
    };
    // Also before a put, so that a lease can be renewed on a full Redis.
    add('ZREM', `order:${kind}`, key);
    if (after) {
      add('HSET', `entries:${kind}`, key, encodeEntry(after));
      add('ZADD', `order:${kind}`, String(after.at), key);
    } else add('HDEL', `entries:${kind}`, key);
  }

  #check(hash: string): Check {
    const check = this.#checks.get(hash) ?? { fields: [], tokens: [], writes: [] };
    this.#checks.set(hash, check);
    return check;
  }
}

function expect(check: Check, write: Write, token: string | undefined): void {
  check.fields.push(write.key);
  check.tokens.push(token ?? '');
  check.writes.push(write);
}
