import { invalid } from '../../base/errors.ts';
import { checkChoice } from '../../base/input/checks.ts';
import { checkCron } from '../../base/time/check-cron.ts';
import type { ClassSettings } from '../../ports/feature.ts';

export interface RecurrenceOptions {
  /** Makes an operation at each tick: five fields, or six with seconds first. */
  cron?: string;
  /** The IANA zone of `cron`. Default UTC. */
  timezone?: string;
  /** Of the ticks that passed with no Operator, or no worker: run the `'last'`, run `'all'`, or `'skip'` them. Default `'last'`. */
  missed?: 'last' | 'all' | 'skip';
  /** Lets a run start while an earlier one of the schedule is still going. Default false. */
  overlap?: boolean;
}

export const RECURRENCE_OPTIONS = ['cron', 'timezone', 'missed', 'overlap'] as const;

export type Recurrence = Readonly<Required<RecurrenceOptions>>;

export interface RecurringClass extends ClassSettings {
  readonly recurrence?: Recurrence;
}

export function parseRecurrence(
  { cron, timezone, missed = 'last', overlap = false }: RecurrenceOptions,
  where: string,
): Recurrence {
  if (cron === undefined)
    throw invalid(
      `cron in ${where}`,
      cron,
      "a schedule needs one, such as '0 9 * * *', and timezone, missed and overlap need a schedule.",
    );
  if (typeof overlap !== 'boolean') throw invalid(`overlap in ${where}`, overlap, 'must be true or false.');
  return {
    ...checkCron(cron, timezone),
    missed: checkChoice(`missed in ${where}`, missed, ['last', 'all', 'skip']),
    overlap,
  };
}
