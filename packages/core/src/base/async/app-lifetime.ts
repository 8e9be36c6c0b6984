import { OperantError } from '../errors.ts';
import { Pending } from './pending.ts';

/** Something that `app.close()` must stop. */
export interface Service {
  stop?(): Promise<void>;
  /** Called once all services have stopped. */
  close?(): Promise<void>;
}

/** Knows what an app has under way, so that closing it can end all of that in order. */
export class AppLifetime {
  readonly services = new Set<Service>();
  readonly #calls = new Pending();
  #closing: Promise<void> | undefined;
  #isClosed = false;

  checkOpen(): void {
    if (this.#isClosed) throw new OperantError('CLOSED', 'The app is closed. Create another with createOperant().');
  }

  /** Makes one call of the API, which closing waits for. What `work` throws becomes a rejection. */
  call<T>(work: () => T | Promise<T>): Promise<T> {
    try {
      return this.#calls.follow(Promise.resolve(work()));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Services stop first, because the operations that they finish may still call the app. */
  close(disconnect: () => Promise<void>): Promise<void> {
    const close = async (): Promise<void> => {
      await Promise.all([...this.services].map((service) => service.stop?.()));
      await Promise.all([...this.services].map((service) => service.close?.()));
      await this.#calls.settled();
      this.#isClosed = true;
      await disconnect();
    };
    this.#closing ??= close();
    return this.#closing;
  }
}
