/** Pausing a schedule, resuming it, and running it by hand. */

import { invalid, OperantError, show } from '../../base/errors.ts';
import { checkKeys, checkText } from '../../base/input/checks.ts';
import { cronOf } from '../../base/time/cron.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { Row } from '../../model/row.ts';
import type { Entry } from '../../ports/store.ts';
import { insertRow, setTimer } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';
import type { Key } from '../keys/index.ts';
import { PAUSED_AT, type ScheduleData, withLatest } from './entries.ts';
import type { RecurringClass } from './options.ts';
import { entriesOf, putSchedule } from './schedules.ts';
import { draftOfTick, rowOfTick } from './tick-rows.ts';

export interface ScheduleKey {
  /** As given to `repeat`. Default: the schedule that the class declares, or else the one that was stored with no key. */
  key?: Key | null;
}

export type ScheduleContext = Pick<FeatureContext, 'connections' | 'registry' | 'rules' | 'events' | 'leaseMs'>;

/** Resolves to whether it was running, or paused, before. A resumed schedule goes on with its first tick after now. */
export async function setSchedulePaused(
  context: ScheduleContext,
  target: OperationClass | string,
  options: ScheduleKey,
  paused: boolean,
): Promise<boolean> {
  const store = await context.connections.store();
  for (;;) {
    const entry = await requireSchedule(
      context,
      store,
      paused ? 'pauseSchedule()' : 'resumeSchedule()',
      target,
      options,
    );
    if (!!entry.data.paused === paused) return false;
    const at = paused ? PAUSED_AT : cronOf(entry.data)(store.clock.now());
    const data: ScheduleData = { ...entry.data, paused: paused || undefined };
    if (await store.commit([setTimer({ ...entry, at, data }, entry)])) return true;
  }
}

/** Makes the operation that a tick at this moment would, and leaves the next tick as it is. */
export async function runSchedule(
  context: ScheduleContext,
  target: OperationClass | string,
  options: ScheduleKey,
): Promise<Row> {
  const store = await context.connections.store();
  for (;;) {
    const entry = await requireSchedule(context, store, 'runSchedule()', target, options);
    const draft = await draftOfTick(context, entry.data);
    const now = store.clock.now();
    const row = rowOfTick(context.rules, entry, draft, now, now);
    if (!(await store.commit([insertRow(row), setTimer({ ...entry, data: withLatest(entry.data, [row]) }, entry)])))
      continue;
    context.events.emit('scheduled', row);
    return row;
  }
}

async function requireSchedule(
  { registry, rules }: ScheduleContext,
  store: StoreGateway,
  method: string,
  target: OperationClass | string,
  options: ScheduleKey,
): Promise<Entry<ScheduleData>> {
  checkKeys(method, options, ['key']);
  const { key: given } = options;
  if (Object.hasOwn(options, 'key') && given === undefined)
    throw invalid('key', given, 'must be a text. Leave it out for a schedule that has none.');
  const keys = given === undefined ? [null, ''] : [given === null ? null : checkText('key', given)];
  const names = await registry.namesOf(target);
  const [name = ''] = names;
  for (const key of keys) {
    const entry = (await entriesOf(store, names, key)).find(Boolean);
    if (entry) return entry;
    // No Operator has started yet, as before the deploy that brings the class.
    const definition = key === null ? (await registry.discover()).find(name) : undefined;
    const recurrence = (definition as RecurringClass | undefined)?.recurrence;
    if (definition && recurrence)
      return putSchedule(store, rules, definition, { key, recurrence, payload: undefined, options: {} });
  }
  const which = given === undefined || given === null ? 'without a key' : `with the key ${show(keys[0])}`;
  throw new OperantError(
    'NOT_FOUND',
    `${name} has no schedule ${which}. "operant schedules" lists those that there are.`,
  );
}
