import type { RunOptions } from '../definition/options.ts';
import { checkInteger, checkKeys } from '../input/checks.ts';
import type { Replication } from '../store/contract.ts';
import { type Duration, parseDuration, SECOND } from '../time/duration.ts';
import type { When } from '../time/when.ts';

/** The options of one operation. */
export interface ItemOptions extends RunOptions {
  /** Makes the call safe to repeat: with the same class and payload it returns the existing record. */
  id?: string;
  tags?: readonly string[];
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
  /** Refuse if the queue would then have more than this many scheduled, queued or held. Overrides the queue's. */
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
