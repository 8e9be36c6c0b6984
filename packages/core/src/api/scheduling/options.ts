import { checkInteger, checkKeys } from '../../base/input/checks.ts';
import { type Duration, parseDuration, SECOND } from '../../base/time/duration.ts';
import type { When } from '../../base/time/when.ts';
import type { UserTransaction } from '../../commit/user-transaction.ts';
import type { CoreCallOptions } from '../../definition/draft.ts';
import type { DependencyOptions } from '../../features/dependencies/index.ts';
import type { KeyCallOptions } from '../../features/keys/index.ts';
import type { WindowCallOptions } from '../../features/windows/index.ts';
import type { Replication } from '../../ports/store.ts';

/** The options of one operation: the core's, and those of each feature that has some. */
export interface ItemOptions extends CoreCallOptions, WindowCallOptions, DependencyOptions, KeyCallOptions {}

export interface ReplicationOptions {
  /** How many Redis replicas must have the operation before the call resolves. */
  replicas: number;
  /** Default 1 s. */
  timeout?: Duration;
}

/** The options of one write, however many operations it stores. */
export interface WriteOptions {
  /** Your own open transaction: the operation commits or rolls back with it. Not on Redis. */
  tx?: UserTransaction;
  /** Overrides the app's. Redis only. */
  replication?: ReplicationOptions;
  /** Refuse if the queue would then have more than this many pending. Overrides the queue's. */
  maxPending?: number;
}

export const WRITE_OPTIONS = ['tx', 'replication', 'maxPending'] as const;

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
