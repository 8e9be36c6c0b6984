import type { BatchItem } from '../../execution/batch-item.ts';
import { OperationBase } from './operation-base.ts';

/**
 * A class whose `run()` gets many operations at once, as its option `batch` says. Each is dispatched, retried and recorded
 * by itself. `P` is the payload's schema or type, and `Result` is what `item.finish` takes.
 */
export abstract class BatchOperation<P = void, Result = unknown> extends OperationBase<P> {
  /** Carries `Result` for type inference. It has no value. */
  declare readonly '~result': Result | undefined;

  /** Tells the two kinds of class apart. */
  get '~isBatch'(): true {
    return true;
  }

  /** Returning finishes all the items, and throwing costs each a try, except those that were settled by their own methods. */
  abstract run(items: BatchItem<P, Result>[]): unknown;
}
