import { keyFor } from '../../base/values/key-for.ts';
import { inputOf, parseInTime } from '../../definition/payload.ts';
import type { FeatureState } from '../../model/feature-state.ts';
import type { Row } from '../../model/row.ts';
import { create, type Draft } from '../../model/transitions.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { Entry } from '../../ports/store.ts';
import type { FeatureContext } from '../feature.ts';
import { prepareTick, SCHEDULE, type ScheduleData, storedDraftOf } from './entries.ts';

/** A payload that the class now rejects still makes its operation, which then fails where people will see it. */
export async function draftOfTick(
  { registry, rules, leaseMs }: Pick<FeatureContext, 'registry' | 'rules' | 'leaseMs'>,
  data: ScheduleData,
): Promise<Draft> {
  const stored = storedDraftOf(data);
  const definition = registry.classFor(stored.policy);
  if (!definition) return stored;
  try {
    return await parseInTime(
      leaseMs,
      definition,
      prepareTick(rules, definition, inputOf(definition, stored), data.options),
    );
  } catch {
    return stored;
  }
}

export function rowOfTick(rules: FeatureSet, entry: Entry<ScheduleData>, draft: Draft, tick: number, now: number): Row {
  return rules.onCreate(create({ ...draft, when: { at: tick }, features: tickStateOf(entry, draft, tick) }, now));
}

/** Unless its runs may overlap, a tick gets a lane: that of its limit if the class has one, or else the schedule's own. */
function tickStateOf({ key, data }: Entry<ScheduleData>, { features }: Draft, tick: number): FeatureState {
  const state = { ...features, schedule: key, tick };
  return data.overlap ? state : { ...state, solo: true, lane: features?.lane ?? keyFor(data.name, SCHEDULE, data.key) };
}
