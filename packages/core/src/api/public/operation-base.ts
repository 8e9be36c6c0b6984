import { OperantError } from '../../base/errors.ts';
import type { OperationLogger } from '../../base/logger.ts';
import { construction, type OperationContext } from '../../execution/operation-context.ts';
import type { App } from './app.ts';

/** What `Operation` and `BatchOperation` have in common. */
export abstract class OperationBase<P> {
  /** Carries `P` for type inference. It has no value. */
  declare readonly '~payload': P;
  readonly #built: OperationContext | undefined = construction.current;

  /** Aborts on cancel, on timeout, and when a shutdown's grace ends. */
  get signal(): AbortSignal {
    return this['~context'].signal;
  }

  /** The app, for scheduling further operations. Its writes reject once this attempt is canceled, timed out or taken back. */
  get app(): App {
    return this['~context'].app as App;
  }

  /** The app's logger, with this operation's id, name and attempt on each line. */
  get logger(): OperationLogger {
    return this['~context'].logger;
  }

  /** The time by the store's clock. */
  now(): Date {
    return new Date(this['~context'].now());
  }

  /** For Operant's own subclasses. Its name is one that no user's class has. */
  protected get '~context'(): OperationContext {
    if (this.#built) return this.#built;
    const message = `${this.constructor.name} was built with new, so it has no payload or app. Use app.dispatchNow() to run it here.`;
    throw new OperantError('INVALID_CLASS', message);
  }
}
