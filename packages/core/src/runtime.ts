import type { DependencyContainer } from 'tsyringe';
import type { OperationClass } from './definition/operation.ts';
import { Registry } from './definition/registry.ts';
import { OperantError } from './errors.ts';
import { Events } from './events.ts';
import type { Logger } from './logger.ts';
import type { Producer } from './producer.ts';
import type { Middleware } from './running/middleware.ts';
import { StoreClient } from './store/client.ts';
import type { Replication, Store } from './store/contract.ts';
import type { Clock } from './time/clock.ts';
import { Lazy, Pending } from './time/waiting.ts';
import type { Transport } from './transport/contract.ts';

/** An app's options, checked, with its back ends as functions: core knows no driver. */
export interface Settings {
  /** Undefined for a client, which takes any contract. */
  readonly operations: readonly OperationClass[] | undefined;
  /** Stands in for the store's, in the test kit. */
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
  readonly lease: number;
  readonly replication?: Replication | undefined;
  openStore(): Promise<Store>;
  openTransport(): Promise<Transport>;
  /** The script of the heartbeat thread, and what it needs to open the store for itself. */
  readonly thread?: { readonly script: () => URL; readonly data: unknown } | undefined;
}

/** Something that `app.close()` must stop. */
export interface Service {
  stop(): Promise<void>;
  /** Called once all services have stopped. */
  close?(): Promise<void>;
}

const runtimes = new WeakMap<Producer, Runtime>();

/** Keeps the runtime out of the public types. */
export function runtimeOf(app: Producer): Runtime {
  return runtimes.get(app) as Runtime;
}

/** Something that each app has one of, made when first asked for. A client then need not even import it. */
export function perApp<T>(make: (runtime: Runtime) => T): (runtime: Runtime) => T {
  const made = new WeakMap<Runtime, T>();
  return (runtime) => made.get(runtime) ?? (made.set(runtime, make(runtime)).get(runtime) as T);
}

/** What the parts of one app share. */
export class Runtime {
  readonly registry: Registry;
  readonly events: Events;
  readonly services = new Set<Service>();
  /** Set by an app that can send jobs, before it connects. */
  onTied: StoreClient['onTied'];
  readonly #calls = new Pending();
  readonly #client: Lazy<StoreClient>;
  readonly #transport: Lazy<Transport>;
  #closed = false;

  constructor(
    readonly app: Producer,
    readonly settings: Settings,
  ) {
    this.registry = new Registry(settings.operations, settings.discover);
    this.events = new Events(settings.logger);
    runtimes.set(app, this);
    this.#client = new Lazy(async () =>
      Object.assign(new StoreClient(await settings.openStore(), settings.clock), { onTied: this.onTied }),
    );
    this.#transport = new Lazy(() => settings.openTransport());
  }

  get logger(): Logger {
    return this.settings.logger;
  }

  /** The store, connected, with a fresh reading of its clock. */
  async client(): Promise<StoreClient> {
    this.checkOpen();
    const client = this.#client.value ?? (await this.#client.get());
    if (client.clock.stale) await client.clock.sync();
    return client;
  }

  /** What `client` resolves to, if that needs no waiting. */
  get connected(): StoreClient | undefined {
    const client = this.#client.value;
    return client?.clock.stale ? undefined : client;
  }

  async transport(): Promise<Transport> {
    this.checkOpen();
    return this.#transport.get();
  }

  checkOpen(): void {
    if (this.#closed) throw new OperantError('CLOSED', 'The app is closed. Create another with createOperant().');
  }

  /** Makes one call of the API, which closing waits for. */
  call<T>(work: () => T | Promise<T>): Promise<T> {
    try {
      return this.#calls.follow(Promise.resolve(work()));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** A call that needs the store. */
  withStore<T>(work: (client: StoreClient) => Promise<T>): Promise<T> {
    return this.call(async () => work(await this.client()));
  }

  /** Services stop first: the operations that they finish may still use the app. */
  async close(): Promise<void> {
    await Promise.all([...this.services].map((service) => service.stop()));
    await Promise.all([...this.services].map((service) => service.close?.()));
    await this.#calls.settled();
    this.#closed = true;
    await Promise.all([
      this.#transport.reset((transport) => transport.close()),
      this.#client.reset((client) => client.store.close()),
    ]);
  }
}
