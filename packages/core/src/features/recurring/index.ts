import type { Definition } from '../../definition/definition.ts';
import type { Feature, FeatureContext } from '../feature.ts';
import { type WindowClassOptions, withWindow, withZone } from '../windows/index.ts';
import { diagnoseSchedules } from './diagnose.ts';
import { describeConflict, SCHEDULE } from './entries.ts';
import { fireSchedules } from './fire.ts';
import { parseRecurrence, RECURRENCE_OPTIONS, type RecurrenceOptions, type RecurringClass } from './options.ts';
import { rewindSchedules } from './rewind.ts';
import { putSchedule, removeSchedule } from './schedules.ts';

export { runSchedule, type ScheduleContext, type ScheduleKey, setSchedulePaused } from './control.ts';
export { isTickOf, PAUSED_AT, recentIdsOf, SCHEDULE, type ScheduleData, storedDraftOf, titleOf } from './entries.ts';
export type { RecurrenceOptions } from './options.ts';
export { latestOutcomes, type TickOutcome } from './outcomes.ts';
export {
  listSchedules,
  type RepeatOptions,
  removeSchedule,
  repeat,
  type Schedule,
  type SchedulePage,
} from './schedules.ts';
export { draftOfTick } from './tick-rows.ts';

/**
 * Recurring schedules: a cron expression makes an operation at each tick. It builds on windows, for time zones and
 * deadlines, and on limits, whose lanes keep the runs of a schedule from overlapping.
 */
export const recurring: Feature = {
  classOptions: RECURRENCE_OPTIONS,

  define(settings, options: RecurrenceOptions & WindowClassOptions): RecurringClass {
    // A timezone beside a window needs no schedule.
    const isSet = (option: keyof RecurrenceOptions): boolean =>
      options[option] !== undefined && !(option === 'timezone' && options.window);
    if (!RECURRENCE_OPTIONS.some(isSet)) return settings;
    const recurrence = parseRecurrence(options, settings.label);
    // The zone may have come from the cron expression itself, and is then the window's too.
    const policy = withWindow(settings.policy, withZone(options, recurrence.timezone), settings.label);
    return { ...settings, policy, recurrence };
  },

  exported: { [SCHEDULE]: { conflict: describeConflict } },

  createService: (context) => ({
    timers: { [SCHEDULE]: (entries, until) => fireSchedules(context, entries, until) },
    onOperatorStart: (hasTimers) => storeClassSchedules(context, hasTimers),
    onClockSetBack: async () => rewindSchedules(await context.connections.store(), false),
    diagnose: async () => diagnoseSchedules(await context.connections.store()),
  }),
};

/** Stores the schedules that the classes declare, and removes those that they no longer do. */
async function storeClassSchedules(
  { connections, registry, rules }: FeatureContext,
  hasTimers: boolean,
): Promise<void> {
  const classes: readonly (Definition & RecurringClass)[] = registry.all;
  if (!hasTimers && !classes.some(({ recurrence }) => recurrence)) return;
  const store = await connections.store();
  await Promise.all(
    classes.map(({ recurrence, ...definition }) =>
      recurrence
        ? putSchedule(store, rules, definition, { key: null, recurrence, payload: undefined, options: {} })
        : removeSchedule(store, definition.names, null),
    ),
  );
  await rewindSchedules(store, true);
}
