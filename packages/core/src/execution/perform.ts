/**
 * The pipeline's second step, which calls the user's code: parse the payload, go through the middleware, build the class,
 * load, run, and dispose of its services. A class that is synchronous throughout makes no promise.
 */

import { andThen, type Eventual } from '../base/async/eventual.ts';
import { inFreshContext } from '../base/async/fresh-context.ts';
import { within } from '../base/async/waiting.ts';
import { OperantError, show } from '../base/errors.ts';
import { describeThrown, type Thrown } from '../base/values/thrown.ts';
import { parsePayload } from '../definition/payload.ts';
import { type Ending, finishedWith } from '../model/endings.ts';
import { inFrameOf, markCalling } from './leases/blocker.ts';
import { throughMiddleware } from './middleware.ts';
import type { Run } from './run.ts';
import { isTracing, traceRun } from './tracing.ts';

/** Work that hangs must not keep a failed attempt from its retry for longer than this. */
const UNFINISHED_WORK_MS = 30_000;

/** Gives the ending when `run()` settles or the attempt is aborted. It never throws or rejects. */
export function perform(run: Run): Eventual<Ending> {
  run.begin();
  markCalling(run);
  const call = inFreshContext(() => callAndConclude(run));
  markCalling(undefined);
  return call instanceof Promise ? run.untilAborted(call) : call;
}

function callAndConclude(run: Run): Eventual<Ending> {
  try {
    const parsed = parsePayload(run.definition, run.row);
    const returned =
      parsed instanceof Promise
        ? parsed.then(({ value }) => callMiddleware(run, value))
        : callMiddleware(run, parsed.value);
    if (typeof (returned as Partial<PromiseLike<unknown>> | undefined)?.then !== 'function')
      return conclude(run, run.verdict ?? finishedWith(returned));
    return inFrameOf(run, () => returned).then(
      (result) => conclude(run, run.verdict ?? finishedWith(result)),
      (error: unknown) => conclude(run, run.threw(error)),
    );
  } catch (error) {
    return conclude(run, run.threw(error));
  }
}

function callMiddleware(run: Run, payload: unknown): unknown {
  const own = run.context.middleware;
  const middleware = isTracing() ? [traceRun(run.row.trace, (thrown) => failureOf(run, thrown)), ...own] : own;
  return middleware.length === 0
    ? loadAndRun(run, payload)
    : throughMiddleware(middleware, run, payload, () => inFrameOf(run, () => loadAndRun(run, payload)));
}

function loadAndRun(run: Run, payload: unknown): unknown {
  // The attempt may have been aborted while a schema or middleware awaited.
  if (!run.isRunning) throw run.signal.reason;
  const instance = run.build(payload);
  if (typeof instance.load !== 'function') return instance.run();
  return Promise.resolve(instance.load()).then((loaded) => {
    if (!run.isRunning || run.verdict) return undefined;
    if (loaded !== undefined && loaded !== null) return instance.run(loaded);
    const message = `load() of ${run.definition.label} found nothing for the payload ${show(payload)}.`;
    return run.fail(new OperantError('NOT_FOUND', message));
  });
}

/**
 * When one branch of a `Promise.all` throws, the others are still at work, and the next attempt must not repeat what they
 * complete. So they are waited for, and then the services are disposed of. Neither outlasts the attempt's timeout.
 */
function conclude(run: Run, ending: Ending): Eventual<Ending> {
  const unfinished = ending.kind === 'finished' ? undefined : run.unfinishedWork;
  // The ending is fixed now, so a timeout or shutdown during the wait cuts the wait short and changes nothing else.
  if (unfinished) run.verdict ??= ending;
  const disposed = unfinished
    ? within(UNFINISHED_WORK_MS, unfinished.settled()).then(() => run.dispose())
    : run.dispose();
  return andThen(disposed, () => {
    run.phase = 'recording';
    return ending;
  });
}

/** What a span reports as the attempt's failure. A verdict or an abort counts, whatever `run()` then throws. */
function failureOf({ verdict, revoked }: Run, thrown: Thrown | undefined): Thrown | undefined {
  if (verdict) return verdict.kind === 'failed' ? verdict.error : undefined;
  if (revoked) return revoked.code === 'OPERATION_CANCELED' ? undefined : describeThrown(revoked);
  return thrown;
}
