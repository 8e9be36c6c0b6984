import { show } from '../errors.ts';
import type { ItemOptions } from '../scheduling/options.ts';
import type { Ties } from '../state/ties.ts';
import type { Recurrence } from './options.ts';

/** A schedule is an alarm, whose time is its next tick. So a pass meets only the schedules that are due. */
export const SCHEDULE = 'schedule';

export interface ScheduleData extends Recurrence {
  readonly name: string;
  /** Null for the one that a class declares. */
  readonly key: string | null;
  /** Each tick puts these on the class as it is then. */
  readonly options: ItemOptions;
  readonly payload: string;
  /** These three are as they were when the schedule was stored, for an Operator that cannot make them anew. */
  readonly policy: string;
  readonly tags: readonly string[];
  readonly ties: Ties | null;
  /** The id of its latest operation. */
  readonly last?: string;
}

export function titleOf({ name, key }: ScheduleData): string {
  return key === null ? `the schedule of ${name}` : `the key ${show(key)}`;
}
