import { clearTimeout, setTimeout } from '../../../base/async/node-timers.ts';
import { timerDelay } from '../../../base/async/waiting.ts';
import { hasCode, OperantError, show } from '../../../base/errors.ts';
import { formatDuration } from '../../../base/time/duration.ts';
import { UNFINISHED_WORK_MS } from '../../../execution/run-handle.ts';
import type { Scope } from '../replay/scope.ts';
import { inScope } from '../replay/scope.ts';
import type { WorkIdentity } from './idempotency-key.ts';
import { idempotencyKeyOf } from './idempotency-key.ts';
import type { StepContext, StepSettings } from './options.ts';

/** One call of a step's work, with its key, its signal and its timeout. Most steps use none of them, so each is made on first use. */
export class WorkCall {
  /** Set once the step's own timeout has passed. */
  hasTimedOut = false;
  #controller: AbortController | undefined;
  readonly #timers: NodeJS.Timeout[] = [];

  constructor(
    readonly scope: Scope,
    private readonly identity: WorkIdentity,
    private readonly settings: Pick<StepSettings, 'undo' | 'timeout'>,
  ) {}

  /** At the timeout it rejects, and what the work does later is ignored. */
  async call(work: (context: StepContext) => unknown): Promise<unknown> {
    const { scope, identity, settings } = this;
    const signal = (): AbortSignal => this.#openController().signal;
    const context: StepContext = {
      get idempotencyKey(): string {
        return idempotencyKeyOf(identity, 'work');
      },
      get signal(): AbortSignal {
        return signal();
      },
    };
    try {
      const working = inScope(scope, () => work(context));
      return await (settings.timeout === null ? working : Promise.race([working, this.#timeOut(settings.timeout)]));
    } finally {
      for (const timer of this.#timers) clearTimeout(timer);
      if (this.#controller) scope.run.signal.removeEventListener('abort', this.#onAttemptAborted);
    }
  }

  abort(reason: unknown): void {
    this.#openController().abort(reason);
  }

  #openController(): AbortController {
    if (this.#controller) return this.#controller;
    this.#controller = new AbortController();
    const { signal } = this.scope.run;
    if (signal.aborted) this.#onAttemptAborted();
    else if (!this.scope.isOver) signal.addEventListener('abort', this.#onAttemptAborted);
    return this.#controller;
  }

  /** After a cancel, a step with an undo is given time to get its answer, which its undo needs. */
  readonly #onAttemptAborted = (): void => {
    const { reason } = this.scope.run.signal;
    if (this.settings.undo && hasCode(reason, 'OPERATION_CANCELED'))
      this.#timers.push(setTimeout(() => this.abort(reason), UNFINISHED_WORK_MS).unref());
    else this.abort(reason);
  };

  #timeOut(ms: number): Promise<never> {
    return new Promise((_, reject) => {
      const onTimeout = (): void => {
        const error = new OperantError(
          'TIMEOUT',
          `The step ${show(this.identity.name)} timed out: its timeout is ${formatDuration(ms)}.`,
        );
        this.hasTimedOut = true;
        reject(error);
        this.abort(error);
      };
      this.#timers.push(setTimeout(onTimeout, timerDelay(ms)));
    });
  }
}
