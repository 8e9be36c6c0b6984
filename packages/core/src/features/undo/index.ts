/**
 * Undo and `onFailure`: the attempt that is made in the place of a run while an operation has a cleanup. It builds on steps,
 * waits and children. `model/cleanup.ts` has the states, and there is nothing for the core to call.
 */

export { type CleanupParts, cleanUp } from './clean-up.ts';
