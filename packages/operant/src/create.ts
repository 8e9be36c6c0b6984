import type { OpenTransport, Settings, Store } from '@operant/core';
import {
  App,
  buildParts,
  callerOf,
  checkKeys,
  checkQueue,
  type Duration,
  invalid,
  type Logger,
  type Middleware,
  OperantError,
  type OperationClass,
  parseDuration,
  parseReplication,
  type ReplicationOptions,
  RoutingTransport,
  show,
  type Transport,
} from '@operant/core';
import type { DependencyContainer } from 'tsyringe';
import {
  type Address,
  type AddressOption,
  describeAddress,
  embeddedAddress,
  parseAddress,
  projectRoot,
} from './address.ts';
import { discover } from './discover.ts';
import { openStore, openTransport, PIN_TRANSACTION } from './drivers.ts';
import { threadOf } from './heartbeat-settings.ts';
import { createLogger } from './logger.ts';
import { checkNamespace, ifVolatileOf, isProduction, maxPendingOf } from './settings.ts';
import { noteAppInThread } from './thread-data.ts';
import { type ThreadOptions, Threads } from './thread-pool.ts';

export interface QueueOptions {
  /** One of `connections`, on which this queue's jobs travel. Default: the transport. */
  connection?: string;
  /** Scheduling is refused if the queue would then have more than this many scheduled, queued or held. */
  maxPending?: number;
}

export interface OperantOptions {
  /** The classes that this app schedules or runs, or globs of the files that export them, from the project's root. */
  operations: string | readonly (OperationClass | string)[];
  /** Surrounds every `run()`. The first is the outermost. */
  middleware?: readonly Middleware[];
  /** Where operations live. Default: `OPERANT_STORE`, or else a SQLite file at the project's root. */
  store?: AddressOption | undefined;
  /** What carries jobs to workers. Default: `OPERANT_TRANSPORT`, or else the store's server. */
  transport?: AddressOption | undefined;
  /** Keeps apps on one server apart. Default `'default'`. */
  namespace?: string | undefined;
  /** Where services come from. Default: tsyringe's global container. */
  container?: DependencyContainer;
  /** Default: readable lines on a terminal, JSON lines elsewhere. */
  logger?: Logger;
  /** How long a process may be silent before its work is taken back. Default 30 s. */
  lease?: Duration;
  /** Scheduling resolves only once this many Redis replicas have the operation. */
  replication?: ReplicationOptions;
  /** Allows a Redis with neither an append-only file nor a replica, which is otherwise refused in production. */
  acceptDataLoss?: boolean;
  /** Further transports, by name. */
  connections?: Record<string, AddressOption>;
  queues?: Record<string, QueueOptions>;
  /** For the classes with `isolate: 'thread'`. */
  threads?: ThreadOptions;
}

const OPTIONS = [
  'operations',
  'middleware',
  'store',
  'transport',
  'namespace',
  'container',
  'logger',
  'lease',
  'replication',
  'acceptDataLoss',
  'connections',
  'queues',
  'threads',
];
const LEAST_LEASE_MS = 100;

/** Makes the app. It connects on first use. */
export function createOperant(options: OperantOptions): App {
  const caller = callerOf(createOperant);
  noteAppInThread(options, caller);
  const settings = settingsOf(options);
  const forThreads = { ...options, store: storeOf(options) };
  return new App(buildParts({ ...settings, threads: new Threads(forThreads, caller, settings.logger) }));
}

/** Checks the options. A thread passes the address of the store as the worker has worked it out. */
export function settingsOf(options: OperantOptions, knownStore?: Address): Settings {
  checkKeys('createOperant()', options, OPTIONS);
  const { operations: given, middleware = [] } = options;
  if (typeof given !== 'string' && !Array.isArray(given))
    throw invalid('operations', given, 'must be a list of classes, or a glob.');
  if (!Array.isArray(middleware) || middleware.some((step) => typeof step !== 'function'))
    throw invalid('middleware', middleware, 'must be a list of functions.');
  const operations = [given].flat();
  const globs = operations.filter((item) => typeof item === 'string');
  const root = globs.length > 0 ? projectRoot() : undefined;
  const store = knownStore ?? storeOf(options);
  const namespace = checkNamespace(options.namespace ?? 'default');
  const lease = parseDuration('lease', options.lease ?? '30s');
  if (lease < LEAST_LEASE_MS)
    throw invalid('lease', options.lease, `must be ${LEAST_LEASE_MS} ms or more. A number is milliseconds.`);
  if (options.replication && store.kind !== 'redis') {
    throw new OperantError('UNSUPPORTED', 'replication needs the Redis store. Remove the option.');
  }
  const logger = options.logger ? checkLogger(options.logger) : createLogger();
  const ifVolatile = ifVolatileOf(options);
  return {
    operations: operations.filter((item) => typeof item !== 'string'),
    discover: root === undefined ? undefined : () => discover(globs, root),
    middleware,
    maxPending: maxPendingOf(options),
    kind: store.kind,
    location: describeAddress(store),
    container: options.container,
    logger,
    lease,
    replication: options.replication && parseReplication(options.replication),
    openStore: () => openStore(store, namespace, logger, ifVolatile),
    pinTransaction: PIN_TRANSACTION[store.kind],
    openTransport: transportOf(options, store, async (address, connectedStore) => {
      const isShared = address.kind === 'postgres' && store.kind === 'postgres' && address.url === store.url;
      return openTransport(address, namespace, lease, logger, isShared ? await connectedStore() : undefined);
    }),
    thread: threadOf(store, namespace),
  };
}

function storeOf(options: OperantOptions): Address {
  const named = parseAddress('store', options.store) ?? parseAddress('OPERANT_STORE', process.env.OPERANT_STORE);
  if (named) return named;
  if (!isProduction()) return embeddedAddress();
  const message =
    "NODE_ENV is production, but no store is named, and the default file might not outlive this machine. Set OPERANT_STORE or the store option. For SQLite, name the file: 'sqlite:/var/lib/app/operant.db'.";
  throw new OperantError('INVALID_CONFIG', message);
}

function transportOf(
  options: OperantOptions,
  store: Address,
  open: (address: Address, connectedStore: () => Promise<Store>) => Promise<Transport>,
): OpenTransport {
  const main =
    parseAddress('transport', options.transport) ??
    parseAddress('OPERANT_TRANSPORT', process.env.OPERANT_TRANSPORT) ??
    store;
  const addresses = new Map<string | undefined, Address>([[undefined, main]]);
  const routes = new Map<string, string>();
  for (const [queue, settings] of Object.entries(options.queues ?? {})) {
    checkKeys(`The queue ${checkQueue('A name in queues', queue)}`, settings, ['connection', 'maxPending']);
    const name = settings.connection;
    if (name === undefined) continue;
    const address =
      Object.hasOwn(options.connections ?? {}, name) &&
      parseAddress(`connections.${name}`, options.connections?.[name]);
    if (!address) {
      throw new OperantError(
        'INVALID_CONFIG',
        `The queue ${queue} travels on ${show(name)}, but connections has no address by that name.`,
      );
    }
    addresses.set(name, address);
    routes.set(queue, name);
  }
  return async (connectedStore) => {
    if (routes.size === 0) return open(main, connectedStore);
    const openers = new Map([...addresses].map(([name, address]) => [name, () => open(address, connectedStore)]));
    return new RoutingTransport(openers, routes);
  };
}

function checkLogger(logger: Logger): Logger {
  if ((['debug', 'info', 'warn', 'error'] as const).every((level) => typeof logger[level] === 'function'))
    return logger;
  throw new OperantError(
    'INVALID_CONFIG',
    'logger must have debug, info, warn and error methods, as pino and console do.',
  );
}
