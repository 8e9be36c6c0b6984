import type { FeatureState } from '../../../model/feature-state.ts';
import { NO_FEATURE_STATE } from '../../../model/feature-state.ts';
import type { Row } from '../../../model/row.ts';

/** What workflows keep on a row, beside the keys of `FeatureState`. */
export interface WorkflowState extends FeatureState {
  /** For an operation that began in an older format: how many events its journal had when format 3 first added to it. */
  readonly olderEvents?: number;
  /** How long a run must have been quiet before it is suspended. See `replay/suspend-delay.ts`. */
  readonly suspendDelay?: number;
  /** The references of erased children whose results the journal keeps until the undos are done. */
  readonly erased?: readonly string[];
  /**
   * Whether the messages that an earlier holder of its key had left unread go on to a successor if it leaves them too. Set
   * once it has received one of them, or if it was not started for them.
   */
  readonly passesOnInherited?: true;
  /** For a finished operation: the index in its inbox up to which messages have been handed over. */
  readonly handedUpTo?: number;
  /** For a finished operation: the position of the last operation that was started for its messages. */
  readonly successor?: string;
}

export function workflowStateOf(row: Row | undefined): WorkflowState {
  return row?.features ?? NO_FEATURE_STATE;
}

/** How many events, from the first, are of format 1 or 2. */
export function olderEventsOf(row: Row): number {
  return row.policy.format ? 0 : (workflowStateOf(row).olderEvents ?? row.features?.steps?.length ?? 0);
}
