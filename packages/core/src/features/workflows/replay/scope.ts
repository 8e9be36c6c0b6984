/** Tells a call from within a step or an undo from a call of `run()` itself, however many `await`s lie in between. */

import { AsyncLocalStorage } from 'node:async_hooks';
import type { RunHandle } from '../../../execution/run-handle.ts';

export interface Scope {
  readonly run: RunHandle;
  /** A `completion` is a step that is done again so that it can be undone. */
  readonly kind: 'step' | 'completion' | 'undo' | 'onFailure';
  /** The name of the outermost step. */
  readonly step?: string;
  isOver?: true;
  hasInnerSteps?: true;
}

const storage = new AsyncLocalStorage<Scope>();
let open = 0;

/** Before Node 24, a storage that is in use slows down every promise of the process. So it is in use only while a scope is open. */
export async function inScope<T>(scope: Scope, work: () => T): Promise<Awaited<T>> {
  open++;
  try {
    return await storage.run(scope, work);
  } finally {
    scope.isOver = true;
    if (--open === 0) storage.disable();
  }
}

export function scopeOf(run: RunHandle): Scope | undefined {
  const scope = storage.getStore();
  return scope?.run === run && !scope.isOver ? scope : undefined;
}
