import type { DependencyContainer } from 'tsyringe';
import type { App } from './app.ts';
import type { OperationClass } from './definition/operation.ts';
import { Registry } from './definition/registry.ts';
import { OperantError } from './errors.ts';
import { Events } from './events.ts';
import { Injector } from './injection/injector.ts';
import type { Logger } from './logger.ts';
import type { Middleware } from './running/middleware.ts';
import { PoisonGate } from './running/poison-gate.ts';
import { StoreClient } from './store/client.ts';
import type { Replication, Store } from './store/contract.ts';
import { Lazy, Pending } from './time/waiting.ts';
import type { Transport } from './transport/contract.ts';

/** An app's options, checked, with its back ends as functions: core knows no driver. */
export interface Settings {
  readonly operations: readonly OperationClass[];
  /** Imports the files that globs name, and gives the classes in them. */
  readonly discover: (() => Promise<OperationClass[]>) | undefined;
  readonly middleware: readonly Middleware[];
  /** By queue. */
  readonly maxPending: ReadonlyMap<string, number>;
  /** Where the store is, with no credentials. */
  readonly location: string;
  readonly kind: 'redis' | 'postgres' | 'sqlite';
  readonly container: DependencyContainer | undefined;
  readonly logger: Logger;
  readonly lease: number;
  readonly replication: Replication | undefined;
  openStore(): Promise<Store>;
  openTransport(): Promise<Transport>;
  /** The script of the heartbeat thread, and what it needs to open the store for itself. */
  readonly thread: { readonly script: () => URL; readonly data: unknown } | undefined;
}

/** Something that `app.close()` must stop. */
export interface Service {
  stop(): Promise<void>;
  /** Called once all services have stopped. */
  close?(): Promise<void>;
}

/** What the parts of one app share. */
export class Runtime {
  readonly registry: Registry;
  readonly events: Events;
  readonly services = new Set<Service>();
  readonly injector: Lazy<Injector>;
  /** Shared by the app's workers, since a crash takes them all. */
  readonly gate = new PoisonGate();
  readonly #calls = new Pending();
  readonly #client: Lazy<StoreClient>;
  readonly #transport: Lazy<Transport>;
  #closed = false;

  constructor(
    readonly app: App,
    readonly settings: Settings,
  ) {
    this.registry = new Registry(settings.operations, settings.discover);
    this.events = new Events(settings.logger);
    this.injector = new Lazy(() => this.registry.discover().then(() => Injector.load(settings.container)));
    this.#client = new Lazy(async () => new StoreClient(await settings.openStore()));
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

  async transport(): Promise<Transport> {
    this.checkOpen();
    return this.#transport.get();
  }

  checkOpen(): void {
    if (this.#closed) throw new OperantError('CLOSED', 'The app is closed. Create another with createOperant().');
  }

  /** Makes one call of the API, which closing waits for. */
  call<T>(work: () => Promise<T>): Promise<T> {
    // The derived promise is the caller's, so that a rejection which they ignore is still reported.
    return this.#calls.add(work()).then();
  }

  /** Services stop first: the operations that they finish may still use the app. */
  async close(others: readonly Service[]): Promise<void> {
    await Promise.all([...this.services, ...others].map((service) => service.stop()));
    await Promise.all(others.map((service) => service.close?.()));
    await this.#calls.settled();
    this.#closed = true;
    await Promise.all([
      this.#transport.reset((transport) => transport.close()),
      this.#client.reset((client) => client.store.close()),
    ]);
  }
}
