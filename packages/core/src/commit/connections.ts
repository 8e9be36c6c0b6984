import type { AppLifetime } from '../base/async/app-lifetime.ts';
import { Lazy } from '../base/async/lazy.ts';
import { defined } from '../base/errors.ts';
import type { OpenTransport, Transport } from '../ports/transport.ts';
import { type Fence, FencedGateway } from './fence.ts';
import type { StoreGateway } from './gateway.ts';

/** An app's store and transport. Each connects on first use. */
export class Connections {
  readonly #store: Lazy<StoreGateway>;
  readonly #transport: Lazy<Transport>;

  /** `openTransport` is undefined for a client, which sends no jobs. */
  constructor(
    private readonly lifetime: AppLifetime,
    openStore: () => Promise<StoreGateway>,
    openTransport: OpenTransport | undefined,
    /** Set on the connections behind `this.app`. */
    readonly fence?: Fence,
  ) {
    this.#store = new Lazy(openStore);
    this.#transport = new Lazy(() => defined(openTransport)(async () => (await this.#store.get()).driver));
  }

  /** The store, connected, with a fresh reading of its clock. */
  async store(): Promise<StoreGateway> {
    this.lifetime.checkOpen();
    const store = this.#store.value ?? (await this.#store.get());
    if (store.clock.stale) await store.clock.sync();
    return store;
  }

  /** What `store` would resolve to, if that needs no waiting. */
  get readyStore(): StoreGateway | undefined {
    const store = this.#store.value;
    return store?.clock.stale ? undefined : store;
  }

  async transport(): Promise<Transport> {
    this.lifetime.checkOpen();
    return this.#transport.get();
  }

  /** The same connections, with every commit going through the fence. They need no closing of their own. */
  fencedBy(fence: Fence): Connections {
    const openStore = async (): Promise<StoreGateway> => new FencedGateway(await this.store(), fence);
    return new Connections(this.lifetime, openStore, () => this.transport(), fence);
  }

  async close(): Promise<void> {
    // The transport may share the store's connections.
    await this.#transport
      .reset((transport) => transport.close())
      .finally(() => this.#store.reset((store) => store.driver.close()));
  }
}
