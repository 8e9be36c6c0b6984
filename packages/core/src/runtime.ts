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
import { type Fence, FencedClient } from './store/fence.ts';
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

/** The property under which an app has its runtime. It is a symbol, to stay out of the public types. */
const RUNTIME = Symbol('runtime');

export function runtimeOf(app: Producer): Runtime {
  return Reflect.get(app, RUNTIME);
}

/** Something that each app has one of, made when first asked for. A client then need not even import it. */
export function perApp<T>(make: (runtime: Runtime) => T): (runtime: Runtime) => T {
  const made = new WeakMap<Runtime, T>();
  return ({ root }) => made.get(root) ?? (made.set(root, make(root)).get(root) as T);
}

/** What the parts of one app share. `this.app` in a run has a runtime of its own, which adds a fence to the app's. */
export class Runtime {
  /** The app's own runtime, which has no fence. */
  readonly root: Runtime;
  readonly registry: Registry;
  readonly events: Events;
  readonly services: Set<Service>;
  readonly fence: Fence | undefined;
  /** Set by an app that can send jobs, before it connects. */
  onTied: StoreClient['onTied'];
  readonly #calls: Pending;
  readonly #client: Lazy<StoreClient>;
  readonly #transport: Lazy<Transport>;
  #closing: Promise<void> | undefined;
  #closed = false;

  constructor(
    readonly app: Producer,
    readonly settings: Settings,
    fenced?: { readonly root: Runtime; readonly fence: Fence },
  ) {
    const root = fenced?.root;
    this.root = root ?? this;
    this.fence = fenced?.fence;
    this.registry = root?.registry ?? new Registry(settings.operations, settings.discover);
    this.events = root?.events ?? new Events(settings.logger);
    this.services = root?.services ?? new Set();
    this.#calls = root ? root.#calls : new Pending();
    this.#transport = root ? root.#transport : new Lazy(() => settings.openTransport());
    this.#client = new Lazy(async () =>
      fenced
        ? new FencedClient(await fenced.root.client(), fenced.fence)
        : Object.assign(new StoreClient(await settings.openStore(), settings.clock), { onTied: this.onTied }),
    );
    Object.defineProperty(app, RUNTIME, { value: this });
  }

  /** The same app, with all its methods and listeners, whose writes go through the fence. */
  fencedApp(fence: Fence): Producer {
    return new Runtime(Object.create(this.app), this.settings, { root: this, fence }).app;
  }

  /** The test kit has a clock of its own, and may run under fake timers. */
  get isTestKit(): boolean {
    return this.settings.clock !== undefined;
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
    if (this.root.#closed) throw new OperantError('CLOSED', 'The app is closed. Create another with createOperant().');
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
  close(): Promise<void> {
    this.root.#closing ??= this.root.#close();
    return this.root.#closing;
  }

  async #close(): Promise<void> {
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
