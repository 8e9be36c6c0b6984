/**
 * Tells whether a call comes from within a step or a task of a cleanup, by a function of ours on its asynchronous stack.
 * An AsyncLocalStorage would slow down every promise of the process. A call from a callback is not recognised.
 */

/** A minifier leaves the keys of an object as they are. */
export const FRAMES = {
  operantStep: async (work: () => unknown): Promise<unknown> => await work(),
  operantCleanup: async (work: () => unknown): Promise<unknown> => await work(),
};

export function isWithin(frame: keyof typeof FRAMES): boolean {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = Infinity;
  const { stack } = new Error();
  Error.stackTraceLimit = stackTraceLimit;
  return String(stack).includes(frame);
}
