import type { Context } from '../running/context.ts';

interface Construction {
  current: Context | undefined;
}

/**
 * The context of the operation whose constructor is running. Constructors are synchronous, so it is set
 * only within one call. It is shared through a symbol because a class from the CommonJS build can be run
 * by the ESM one.
 */
const KEY: unique symbol = Symbol.for('operant.construction');
const shared = globalThis as { [KEY]?: Construction };
shared[KEY] ??= { current: undefined };

export const construction: Construction = shared[KEY];
