import type { DependencyContainer } from 'tsyringe';
import type { Logger } from '../base/logger.ts';
import type { Clock } from '../base/time/clock.ts';
import type { OperationClass } from '../definition/operation-class.ts';
import type { ThreadSettings } from '../execution/leases/heartbeat-thread.ts';
import type { Middleware } from '../execution/middleware.ts';
import type { ThreadPool } from '../execution/thread-protocol.ts';
import type { PinTransaction } from '../ports/pinned-transaction.ts';
import type { Replication, Store } from '../ports/store.ts';
import type { OpenTransport } from '../ports/transport.ts';

/** An app's options, checked, with its back ends as functions, because core knows no driver. */
export interface Settings {
  /** Undefined for a client, which takes any contract. */
  readonly operations: readonly OperationClass[] | undefined;
  /** The test kit's clock, which is used in the place of the store's. */
  readonly clock?: Clock;
  /** Imports the files that globs name, and gives the classes in them. */
  readonly discover?: (() => Promise<OperationClass[]>) | undefined;
  readonly middleware: readonly Middleware[];
  /** By queue. */
  readonly maxPending: ReadonlyMap<string, number>;
  /** Where the store is, with no credentials. */
  readonly location: string;
  readonly kind: 'redis' | 'postgres' | 'sqlite';
  readonly container?: DependencyContainer | undefined;
  readonly logger: Logger;
  /** In milliseconds. */
  readonly lease: number;
  readonly replication?: Replication | undefined;
  readonly openStore: () => Promise<Store>;
  /** Where the store can join a user's transaction. */
  readonly pinTransaction?: PinTransaction | undefined;
  /** Undefined for a client, which sends no jobs. */
  readonly openTransport?: OpenTransport;
  readonly threads?: ThreadPool | undefined;
  readonly thread?: ThreadSettings | undefined;
}
