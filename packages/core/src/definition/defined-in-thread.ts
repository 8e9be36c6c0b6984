import type { OperationClass } from './operation-class.ts';

/** A registered symbol, because the user's files may load the CommonJS build while the thread's script is ESM. */
const KEY: unique symbol = Symbol.for('operant.definedInThread');

/** In a thread of the pool, the classes that its files have defined, which need not be exported. Elsewhere there is no list. */
export function definedInThread(begin = false): OperationClass[] | undefined {
  const shared = globalThis as { [KEY]?: OperationClass[] };
  if (begin) shared[KEY] = [];
  return shared[KEY];
}
