/** The pipeline's second step for a batch: each item is a run of its own, and one instance of the class serves them all. */

import { isNotNil } from 'es-toolkit';
import type { Eventual } from '../base/async/eventual.ts';
import { allOf } from '../base/async/eventual.ts';
import { inFreshContext } from '../base/async/fresh-context.ts';
import { defined, type OperantError } from '../base/errors.ts';
import type { Fence } from '../commit/fence.ts';
import { parsePayload } from '../definition/payload.ts';
import type { Ending } from '../model/endings.ts';
import { finishedWith, INTERRUPTED } from '../model/endings.ts';
import type { BatchItem } from './batch-item.ts';
import { RunItem } from './batch-item.ts';
import { inFrameOf, markCalling } from './leases/blocker.ts';
import { throughMiddleware } from './middleware.ts';
import { middlewareFor } from './middleware-chain.ts';
import { OperationContext } from './operation-context.ts';
import type { LogLine } from './operation-logger.ts';
import type { Run } from './run.ts';
import { runInThread } from './thread-trip.ts';

/** Gives the ending of each run, once `run()` has settled or that run has been aborted. It never rejects. */
export function performBatch(runs: readonly Run[]): Promise<Ending[]> {
  const batch = new BatchContext(runs);
  for (const run of runs) run.begin();
  markCalling(runs[0]);
  const call = inFreshContext(() => callBatch(batch));
  markCalling(undefined);
  const endingOf = (run: Run, common: Ending): Ending => {
    run.phase = 'recording';
    run.cause ??= batch.cause;
    return run.verdict ?? run.abortedWith ?? common;
  };
  // The usual batch is not aborted, and makes no promise for each item.
  const aborted = batch.aborted.then(() => {
    for (const run of runs) run.overrun = call;
    return INTERRUPTED;
  });
  return Promise.race([call, aborted]).then((common) => runs.map((run) => endingOf(run, common)));
}

/** What the members of `BatchOperation` delegate to. Its `row` is that of the first item. */
class BatchContext extends OperationContext {
  /** Resolves once no item is running any more. */
  readonly aborted: Promise<void>;

  constructor(readonly runs: readonly Run[]) {
    const first = defined(runs[0]);
    super(first.context, first.definition, first.row);
    let left = runs.length;
    this.aborted = new Promise((resolve) => {
      // An item that is canceled, or whose own timeout is over, leaves the others to go on.
      const onAbort = (reason: OperantError): void => {
        if (--left > 0) return;
        resolve();
        inFreshContext(() => this.controller.abort(reason));
      };
      for (const run of runs) run.onAbort = onAbort;
    });
  }

  /** Its writes apply while any item holds its claim. */
  override get fence(): Fence {
    const withLive = async <T>(write: (fence: Fence) => Promise<T>): Promise<T> => {
      for (;;) {
        const run = this.runs.find(({ revoked }) => !revoked);
        if (!run) throw this.runs[0]?.revoked;
        try {
          return await write(run.fence);
        } catch (error) {
          if (error !== run.revoked) throw error;
        }
      }
    };
    return {
      operationId: this.row.id,
      commit: (transaction) => withLive((fence) => fence.commit(transaction)),
      check: () => withLive((fence) => fence.check()),
    };
  }

  /** The lines of a batch are stored with its first item. */
  override keepLog(line: LogLine): void {
    this.runs[0]?.keepLog(line);
  }
}

/** Resolves to the ending of the items that have none of their own. */
async function callBatch(batch: BatchContext): Promise<Ending> {
  const { context, definition, runs } = batch;
  const first = defined(runs[0]);
  try {
    const parsing = allOf(runs.map(itemOf));
    const items = (parsing instanceof Promise ? await parsing : parsing).filter(isNotNil);
    const run = (): unknown => {
      batch.signal.throwIfAborted();
      if (context.threads && definition.threadFile)
        return runInThread(
          context.threads,
          batch,
          runs.filter(({ verdict }) => !verdict),
        );
      return inFrameOf(first, () => batch.build(undefined).run(items));
    };
    const middleware = middlewareFor(batch);
    if (items.length > 0)
      await (middleware.length === 0
        ? run()
        : throughMiddleware(
            middleware,
            batch,
            items.map(({ payload }) => payload),
            run,
          ));
    return finishedWith(undefined);
  } catch (error) {
    return batch.threw(error);
  } finally {
    await batch.dispose();
  }
}

/** An item whose payload is not valid fails by itself, and at once, so that it does not come again in batch after batch. */
function itemOf(run: Run): Eventual<BatchItem | undefined> {
  const refuse = (error: unknown): undefined => void new RunItem(run, undefined).fail(error);
  try {
    const parsed = parsePayload(run.definition, run.row);
    return parsed instanceof Promise
      ? parsed.then(({ value }) => new RunItem(run, value), refuse)
      : new RunItem(run, parsed.value);
  } catch (error) {
    return refuse(error);
  }
}
