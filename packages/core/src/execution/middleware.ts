import type { DependencyContainer } from 'tsyringe';
import { OperantError } from '../base/errors.ts';
import type { OperationLogger } from '../base/logger.ts';
import type { Scope } from '../definition/injection/scope.ts';
import { type Ending, verdictName } from '../model/endings.ts';
import type { Row } from '../model/row.ts';

/** What middleware knows of the attempt that it surrounds. */
export interface RunContext {
  readonly id: string;
  readonly name: string;
  readonly queue: string;
  readonly tags: readonly string[];
  readonly attempt: number;
  /** As the schema parsed it. */
  readonly payload: unknown;
  readonly signal: AbortSignal;
  readonly logger: OperationLogger;
  /** This run's own. The class is built inside `next()`, so it can inject what is registered here. */
  readonly container: DependencyContainer;
  /** Set once the class has called `postpone()`, `retry()`, `cancel()` or `fail()`. A wait counts as postponed. What `next()` throws then is no error. */
  readonly verdict: 'postponed' | 'retried' | 'canceled' | 'failed' | undefined;
}

/** Surrounds `load()` and `run()`. What it returns is the result, and what it throws costs a try. */
export type Middleware = (context: RunContext, next: () => Promise<unknown>) => unknown;

/** What a `RunContext` is made from. A `Run` has all of it. */
interface MiddlewareSubject extends Pick<RunContext, 'attempt' | 'signal' | 'logger'> {
  readonly row: Row;
  readonly scope: Scope;
  readonly verdict: Ending | undefined;
}

/** The first in the list is the outermost. */
export function throughMiddleware(
  all: readonly Middleware[],
  run: MiddlewareSubject,
  payload: unknown,
  core: () => unknown,
): Promise<unknown> {
  const context = contextOf(run, payload);
  const call = async (index: number): Promise<unknown> => {
    const middleware = all[index];
    if (!middleware) return core();
    let inner: Promise<unknown> | undefined;
    let settled = false;
    const settle = (): void => {
      settled = true;
    };
    const result = await middleware(context, () => {
      if (inner)
        throw new OperantError(
          'INVALID_CONFIG',
          'Middleware called next() twice. To run again, throw: that costs a try.',
        );
      inner = call(index + 1);
      inner.then(settle, settle);
      return inner;
    });
    // Middleware that forgot to await must not make an operation finish while it is still running.
    return inner && !settled ? inner : result;
  };
  return call(0);
}

function contextOf(run: MiddlewareSubject, payload: unknown): RunContext {
  const { id, policy, tags } = run.row;
  return {
    id,
    name: policy.name,
    queue: policy.queue,
    tags,
    attempt: run.attempt,
    payload,
    get signal(): AbortSignal {
      return run.signal;
    },
    get logger(): OperationLogger {
      return run.logger;
    },
    get container(): DependencyContainer {
      return run.scope.container;
    },
    get verdict(): RunContext['verdict'] {
      return run.verdict && (verdictName(run.verdict) as RunContext['verdict']);
    },
  };
}
