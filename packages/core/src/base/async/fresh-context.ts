import { AsyncResource } from 'node:async_hooks';

/** The names under which Node keeps the stores of AsyncLocalStorage on a resource: up to version 22, and from 24. */
const INHERITED = ['kResourceStore', 'context_frame'];

/**
 * Node has no public way to leave every AsyncLocalStorage. A resource made when this module loads is empty, unless
 * the package was first loaded within a request, so what it inherited is cleared. A test covers that assumption.
 */
const EMPTY = new AsyncResource('operant');
for (const symbol of Object.getOwnPropertySymbols(EMPTY)) {
  if (INHERITED.includes(symbol.description ?? '')) Reflect.set(EMPTY, symbol, undefined);
}

/** `enterWith` changes the resource that is current, so each call needs one of its own. */
function inOwnResource<T>(work: () => T): T {
  return new AsyncResource('operant').runInAsyncScope(work);
}

/** Calls `work` with no store of any AsyncLocalStorage. What it enters is seen by nothing else. */
export function inFreshContext<T>(work: () => T): T {
  return EMPTY.runInAsyncScope(inOwnResource<T>, undefined, work);
}
