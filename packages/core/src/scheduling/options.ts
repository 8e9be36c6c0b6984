import type { RunOptions } from '../definition/options.ts';
import type { DependencyOptions } from '../dependencies/options.ts';
import { checkInteger, checkKeys } from '../input/checks.ts';
import type { Key, KeyOptions } from '../keys/options.ts';
import type { Replication } from '../store/contract.ts';
import { type Duration, parseDuration, SECOND } from '../time/duration.ts';
import type { When } from '../time/when.ts';

/** The options of one operation. */
export interface ItemOptions extends RunOptions, KeyOptions, DependencyOptions {
  /** Makes the call safe to repeat: with the same class and payload it returns the existing record. */
  id?: string;
  tags?: readonly string[];
  /** Any text. Only one unfinished operation of the class can have it. */
  key?: Key;
  /** Cancels the operation if it has not started by this time, or this long after it fell due. */
  expires?: Duration | When;
}

export interface ReplicationOptions {
  /** How many Redis replicas must have the operation before the call resolves. */
  replicas: number;
  /** Default 1 s. */
  timeout?: Duration;
}

/** The options of one write, however many operations it stores. */
export interface WriteOptions {
  /** A `pg` client in a transaction: the operation commits or rolls back with it. PostgreSQL only. */
  tx?: { query(text: string, values: unknown[]): Promise<unknown> };
  /** Overrides the app's. Redis only. */
  replication?: ReplicationOptions;
  /** Refuse if the queue would then have more than this many pending. Overrides the queue's. */
  maxPending?: number;
}

export interface ScheduleOptions extends ItemOptions, WriteOptions {}

export type ScheduleItem<Payload> = ItemOptions & {
  /** Default: now. */
  at?: When;
} & (undefined extends Payload ? { payload?: Payload } : { payload: Payload });

/** A class with no payload needs no argument for it. */
export type PayloadArguments<Payload, Options> = undefined extends Payload
  ? [payload?: Payload, options?: Options]
  : [payload: Payload, options?: Options];

export function parseReplication(options: ReplicationOptions): Replication {
  checkKeys('replication', options, ['replicas', 'timeout']);
  const timeout = parseDuration('timeout in replication', options.timeout ?? SECOND);
  return {
    replicas: checkInteger('replicas in replication', options.replicas, 0, 100),
    // Redis takes 0 for "wait for ever".
    timeout: checkInteger('timeout in replication, in milliseconds,', timeout, 1, 60_000),
  };
}
