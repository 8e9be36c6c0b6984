/** `operant/client`: for a process that only schedules. It imports no worker code, no container and no driver. */
import {
  buildParts,
  Client,
  checkKeys,
  type Logger,
  OperantError,
  parseReplication,
  type ReplicationOptions,
} from '@operant/core';
import { checkNamespace, ifVolatileOf, maxPendingOf } from '../settings.ts';
import type { Driver } from './driver.ts';

export { type Client, type Contract, contract, OperantError } from '@operant/core';

export interface ClientOptions {
  /** From `operant/client/redis`, `operant/client/postgres` or `operant/client/sqlite`. */
  store: Driver;
  namespace?: string | undefined;
  /** Default: the console. */
  logger?: Logger;
  replication?: ReplicationOptions;
  acceptDataLoss?: boolean;
  queues?: Record<string, { maxPending?: number }>;
}

/** Makes a client. It connects on first use. */
export function createClient(options: ClientOptions): Client {
  checkKeys('createClient()', options, ['store', 'namespace', 'logger', 'replication', 'acceptDataLoss', 'queues']);
  const { store, logger = console } = options;
  if (typeof store?.open !== 'function') {
    throw new OperantError(
      'INVALID_CONFIG',
      "store must be a driver, such as redis(url) from 'operant/client/redis'. That keeps the others out of a bundle.",
    );
  }
  const namespace = checkNamespace(options.namespace ?? 'default');
  const ifVolatile = ifVolatileOf(options);
  return new Client(
    buildParts({
      operations: undefined,
      logger,
      kind: store.kind,
      location: store.location,
      maxPending: maxPendingOf(options),
      replication: options.replication && parseReplication(options.replication),
      openStore: () => store.open(namespace, logger, ifVolatile),
      pinTransaction: store.pinTransaction,
      middleware: [],
      lease: 0,
    }),
  );
}
