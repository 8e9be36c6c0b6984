/**
 * The pipeline's second step, which calls the user's code: parse the payload, go through the middleware, build the class,
 * load, run, and dispose of its services. A class that is synchronous throughout makes no promise.
 */

import type { Eventual } from '../base/async/eventual.ts';
import { inFreshContext } from '../base/async/fresh-context.ts';
import { defined, OperantError, show } from '../base/errors.ts';
import { decode } from '../base/values/codec.ts';
import { parsePayload } from '../definition/payload.ts';
import type { Payload } from '../definition/schema.ts';
import { type Ending, finishedWith } from '../model/endings.ts';
import { RunItem } from './batch-item.ts';
import { inFrameOf, markCalling } from './leases/blocker.ts';
import { throughMiddleware } from './middleware.ts';
import { middlewareFor } from './middleware-chain.ts';
import { performBatch } from './perform-batch.ts';
import type { Run } from './run.ts';
import type { RunWorkflow, UserCode } from './run-handle.ts';
import { runInThread } from './thread-trip.ts';

/** Gives the ending when `run()` settles or the attempt is aborted. It never throws or rejects. */
export function perform(run: Run): Eventual<Ending> {
  if (run.definition.policy.batch && !run.row.features?.cleanup)
    return performBatch([run]).then(([ending]) => defined(ending));
  run.begin();
  markCalling(run);
  const call = inFreshContext(() => callAndConclude(run));
  markCalling(undefined);
  return call instanceof Promise ? run.untilAborted(call) : call;
}

function callAndConclude(run: Run): Eventual<Ending> {
  try {
    const returned = run.row.features?.cleanup ? callCleanup(run) : callRun(run);
    if (typeof (returned as Partial<PromiseLike<unknown>> | undefined)?.then !== 'function')
      return onReturn(run, returned);
    return inFrameOf(run, () => returned).then(
      (result) => onReturn(run, result),
      (error: unknown) => onThrow(run, error),
    );
  } catch (error) {
    return onThrow(run, error);
  }
}

function onReturn(run: Run, result: unknown): Eventual<Ending> {
  if (!run.rejectNext) workflowToTell(run)?.onSettled();
  return run.conclude(run.verdict ?? finishedWith(result));
}

/** Code that no longer asks for any step must still be compared with the journal. A thread has a workflow of its own. */
function workflowToTell(run: Run): RunWorkflow | undefined {
  const isInThread = run.context.threads && run.definition.threadFile;
  return run.row.features?.steps && !isInThread && run.isRunning ? run.workflow : run.openWorkflow;
}

function onThrow(run: Run, error: unknown): Eventual<Ending> {
  if (!run.rejectNext) run.openWorkflow?.onSettled({ error });
  return run.conclude(run.threw(error));
}

function callRun(run: Run): unknown {
  const parsed = parsePayload(run.definition, run.row);
  return parsed instanceof Promise
    ? parsed.then(({ value }) => callMiddleware(run, value, loadAndRun))
    : callMiddleware(run, parsed.value, loadAndRun);
}

/** An operation that failed because its payload is not valid has an `onFailure` too, which gets the payload as it is stored. */
async function callCleanup(run: Run): Promise<void> {
  if (run.context.threads && run.definition.threadFile)
    return void (await runInThread(run.context.threads, run, [run]));
  await withUserCode(run, (inMiddleware) => run.workflow.cleanUp(inMiddleware));
}

/** For work that calls the user's code in a way of its own. */
export async function withUserCode<T>(
  run: Run,
  use: (inMiddleware: (work: (code: UserCode) => unknown) => unknown) => T,
): Promise<T> {
  const parse = async (): Promise<Payload> => parsePayload(run.definition, run.row);
  const { value } = await parse().catch(() => ({ value: decode(run.row.payload) }));
  const code: UserCode = {
    run: () => loadAndRun(run, value),
    build: () => run.build(value),
    item: run.definition.policy.batch && new RunItem(run, value),
  };
  return use((work) => callMiddleware(run, value, () => work(code)));
}

function callMiddleware(run: Run, payload: unknown, core: (run: Run, payload: unknown) => unknown): unknown {
  const middleware = middlewareFor(run);
  if (middleware.length === 0) return core(run, payload);
  const untilSuspended = (): Promise<unknown> =>
    new Promise((resolve, reject) => {
      run.rejectNext = reject;
      const called = inFrameOf(run, () => core(run, payload));
      // The workflow hears what `run()` itself did, and not what the middleware makes of that.
      called.then(
        () => workflowToTell(run)?.onSettled(),
        (error: unknown) => run.openWorkflow?.onSettled({ error }),
      );
      called.then(resolve, reject);
    });
  return throughMiddleware(middleware, run, payload, untilSuspended);
}

function loadAndRun(run: Run, payload: unknown): unknown {
  // The attempt may have been aborted while a schema or middleware awaited.
  if (!run.isRunning) throw run.signal.reason;
  if (run.context.threads && run.definition.threadFile) return runInThread(run.context.threads, run, [run]);
  const instance = run.build(payload);
  if (typeof instance.load !== 'function') return instance.run();
  return Promise.resolve(instance.load()).then((loaded) => {
    if (!run.isRunning || run.verdict) return undefined;
    if (loaded !== undefined && loaded !== null) return instance.run(loaded);
    const message = `load() of ${run.definition.label} found nothing for the payload ${show(payload)}.`;
    return run.fail(new OperantError('NOT_FOUND', message));
  });
}
