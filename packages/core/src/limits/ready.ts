/** Which operations at the front of a group's lane may be given a permit now, and in what order. It is pure. */
import { holdsSchedule, waitingTimeOf } from '../model/groups.ts';
import type { Row } from '../model/row.ts';
import { awaitsPermit, dueSince } from '../model/row.ts';
import { isScheduledInGroup } from '../model/terms.ts';
import type { Front } from './front.ts';
import type { GroupState } from './group-state.ts';
import type { Report } from './report.ts';

export interface ReadyRules {
  readonly state: GroupState;
  readonly report: Report;
  readonly now: number;
  /** The schedules that have a tick in the middle of a workflow. */
  readonly busySchedules: ReadonlySet<string>;
  mayQueue(row: Row): boolean;
}

/** The waiting and the due operations, and those that their callers are to run. */
export function inTurn({ waiting, due }: Front, { inline }: Report, isOrdered: boolean | undefined): Row[] {
  if (isOrdered)
    return inline.length > 0 ? waiting.map((row) => inline.find(({ id }) => id === row.id) ?? row) : waiting;
  return due.length + inline.length > 0 ? [...waiting, ...due, ...inline].sort(byTurn) : waiting;
}

/** In an ordered group, none may overtake one that is not ready. `operatorAt` is when an Operator could queue one that this process cannot. */
export function readyAmong(rows: readonly Row[], rules: ReadyRules): { ready: Row[]; operatorAt: number } {
  const { state, now, busySchedules } = rules;
  const { until = Infinity } = state;
  const schedules = state.permits.map(({ schedule }) => schedule);
  const ready: Row[] = [];
  let operatorAt = Infinity;
  for (const row of rows) {
    const schedule = row.features?.solo && row.features.schedule;
    const overlaps = schedule && (schedules.includes(schedule) || (busySchedules.has(schedule) && !holdsSchedule(row)));
    if (overlaps || !isDue(row, rules)) {
      if (!overlaps && awaitsPermit(row)) operatorAt = Math.min(operatorAt, until + 1);
      if (state.isOrdered) break;
      continue;
    }
    if (row.state !== 'queued' && !rules.mayQueue(row)) return { ready, operatorAt: Math.min(operatorAt, now) };
    if (schedule) schedules.push(schedule);
    ready.push(row);
  }
  return { ready, operatorAt };
}

function isDue(row: Row, { state: { until = Infinity }, report, now }: ReadyRules): boolean {
  if (row.state === 'queued') return report.inline.includes(row);
  if (row.reasonCode === 'resumed' || row.reasonCode === 'hooked') return true;
  if (awaitsPermit(row)) return dueSince(row) <= until;
  return isScheduledInGroup(row) && row.shouldRunAt <= Math.min(until, now);
}

/** The order of a lane that is not ordered strictly, as its terms have it. */
function byTurn(a: Row, b: Row): number {
  const byTime = waitingTimeOf(a) - waitingTimeOf(b);
  return b.policy.priority - a.policy.priority || byTime || (a.position < b.position ? -1 : 1);
}
