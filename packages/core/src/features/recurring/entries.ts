import { isEqual, omit } from 'es-toolkit';
import { show } from '../../base/errors.ts';
import { NOW } from '../../base/time/when.ts';
import { keyFor } from '../../base/values/key-for.ts';
import type { Definition } from '../../definition/definition.ts';
import { type CoreCallOptions, prepareDraft } from '../../definition/draft.ts';
import type { FeatureState } from '../../model/feature-state.ts';
import { decodePolicy } from '../../model/policy.ts';
import type { Row } from '../../model/row.ts';
import type { Draft } from '../../model/transitions.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { NewEntry } from '../../ports/store.ts';
import { withoutKey } from '../keys/index.ts';
import type { WindowClassOptions } from '../windows/index.ts';
import type { Recurrence } from './options.ts';

/** A schedule is a timer, whose time is its next tick. So a pass reads only the schedules that are due. */
export const SCHEDULE = 'schedule';

export type TickOptions = CoreCallOptions & WindowClassOptions;

export interface ScheduleData extends Recurrence {
  readonly name: string;
  /** Null for the one that a class declares. */
  readonly key: string | null;
  /** Each tick applies these to the class as it is then. */
  readonly options: TickOptions;
  readonly payload: string;
  /** `policy`, `tags` and `ties` are those of a draft made when the schedule was stored, for an Operator that lacks the class. */
  readonly policy: string;
  readonly tags: readonly string[];
  /** The feature state. This name is part of the stored formats. */
  readonly ties: FeatureState | null;
  /** The id of the operation of its latest tick. */
  readonly last?: string;
  /** The ids of its latest operations, newest first, with those that were run by hand. Format 1 lacks it. */
  readonly recent?: readonly string[];
  readonly paused?: true;
}

/** The time of a paused schedule's entry, which no pass reaches. */
export const PAUSED_AT = Date.UTC(9000, 0);

const RECENT_KEPT = 5;

/** Newest first. */
export function recentIdsOf({ last, recent }: ScheduleData): readonly string[] {
  return recent ?? (last === undefined ? [] : [last]);
}

/** Notes the operations that the schedule has just made. */
export function withLatest(data: ScheduleData, made: readonly Row[]): ScheduleData {
  const recent = [...made.map(({ id }) => id).reverse(), ...recentIdsOf(data)].slice(0, RECENT_KEPT);
  return { ...data, recent };
}

export function titleOf({ name, key }: ScheduleData): string {
  return key === null ? `the schedule of ${name}` : `the key ${show(key)}`;
}

/** The draft of a tick as it was when the schedule was stored. It needs no class. */
export function storedDraftOf({ policy, payload, tags, ties: features }: ScheduleData): Draft {
  return { id: undefined, when: NOW, policy: decodePolicy(policy), payload, tags, features };
}

/** The draft of what a schedule makes. Each tick is an operation of its own, so it takes no key. */
export async function prepareTick(
  rules: FeatureSet,
  definition: Definition,
  payload: unknown,
  options: TickOptions,
): Promise<Draft> {
  return prepareDraft(rules, withoutKey(definition), NOW, payload, options);
}

/** Whether the schedule of its class with this key made the operation. */
export function isTickOf({ policy, features }: Row, key: string): boolean {
  return features?.schedule === keyFor(policy.name, key);
}

/** For an import. Two schedules that differ only in the operations that they have made are the same. */
export function describeConflict({ data }: NewEntry<ScheduleData>, imported: ScheduleData): string | false {
  const settingsOf = (own: ScheduleData): unknown => omit(own, ['last', 'recent']);
  const key = data.key ? ` with the key ${show(data.key)}` : '';
  return !isEqual(settingsOf(data), settingsOf(imported)) && `the schedule of ${data.name}${key}`;
}
