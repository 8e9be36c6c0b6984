import type { Action, Refusal, Row, State } from '@operant/core';
import { CANCEL, checkChoice, HOLD, maskText, PROCEED, RETRY, rescheduleTo, UNDO, UNHOLD, waitOf } from '@operant/core';
import { FieldError } from '../errors.ts';
import type { Context } from '../view.ts';

interface VerbRule {
  readonly label: string;
  /** With `%` for the operations. */
  readonly deed: string;
  readonly done: string;
  /** The states that it can apply to. */
  readonly states: readonly State[];
  /** `when` is for a reschedule. */
  action(when: number): Action;
}

/** A suspended run would only wake, find that its wait is not over, and be suspended again. */
const moveTo =
  (when: number): Action =>
  (row, now) =>
    waitOf(row) ? undefined : rescheduleTo(new Date(when))(row, now);

/** All that the dashboard can do to operations, in the order of their buttons. */
export const VERBS = {
  run: {
    label: 'Run now',
    deed: 'Run % now',
    done: 'Set % to run now',
    states: ['scheduled'],
    action: () => (row, now) =>
      row.state === 'scheduled' && row.shouldRunAt > now ? moveTo(now)(row, now) : undefined,
  },
  reschedule: {
    label: 'Reschedule',
    deed: 'Reschedule %',
    done: 'Rescheduled %',
    states: ['scheduled', 'waiting', 'queued', 'held'],
    action: moveTo,
  },
  hold: {
    label: 'Hold',
    deed: 'Hold %',
    done: 'Held %',
    states: ['scheduled', 'waiting', 'queued'],
    action: () => HOLD,
  },
  release: { label: 'Release', deed: 'Release %', done: 'Released %', states: ['held'], action: () => UNHOLD },
  retry: { label: 'Retry', deed: 'Retry %', done: 'Retried %', states: ['failed', 'canceled'], action: () => RETRY },
  undo: {
    label: 'Undo again',
    deed: 'Undo % again',
    done: 'Began to undo % again',
    states: ['failed', 'canceled'],
    action: () => UNDO,
  },
  proceed: {
    label: 'Proceed',
    deed: 'Let % go on with the present code',
    done: 'Let % go on with the present code',
    states: ['scheduled', 'waiting', 'queued', 'running', 'held'],
    action: () => PROCEED,
  },
  cancel: {
    label: 'Cancel',
    deed: 'Cancel %',
    done: 'Canceled %',
    // A failed one can be canceled if it blocks an ordered group.
    states: ['scheduled', 'waiting', 'queued', 'running', 'held', 'failed'],
    action: () => CANCEL,
  },
} as const satisfies Record<string, VerbRule>;

export type Verb = keyof typeof VERBS;

export const ALL_VERBS = Object.keys(VERBS) as Verb[];

export function verbOf(text: string | null): Verb {
  return checkChoice('The action', text, ALL_VERBS);
}

export function statesOf(verb: Verb): readonly State[] {
  return VERBS[verb].states;
}

export function appliesTo(verb: Verb, row: Row, now: number): boolean {
  return VERBS[verb].action(now)(row, now) !== undefined;
}

/** The time of a reschedule. A slip of the year must not run thousands of operations at once. */
export function whenOf({ query, local }: Context, verb: Verb, now: number): number {
  if (verb !== 'reschedule') return now;
  const when = local.parse('when', query.get('when') ?? '', now);
  if (when >= now) return when;
  throw new FieldError(
    'when',
    `${local.label(when)} is in the past, so the work would run at once. If you mean that, write “now”.`,
  );
}

/** Why an action did not apply, as a clause about one operation. */
export function describeRefusal(verb: Verb, { row, error }: Refusal): string {
  if (!row) return 'it no longer exists';
  if (error)
    return error.code === 'KEY_HELD' ? 'another operation holds its key' : maskText(error.message).replace(/\.$/, '');
  if (verb === 'proceed') return 'it has not diverged';
  if (row.features?.cleanup) return 'its steps are being undone';
  if (row.features?.isCanceling) return 'it is being canceled already';
  if (verb === 'run' && row.state === 'scheduled') return 'it is due already';
  if (verb === 'undo' && statesOf(verb).includes(row.state)) return 'it has nothing to undo';
  if (waitOf(row) && verb !== 'retry') return 'its run is suspended in a wait';
  return row.state === 'finished' || row.state === 'failed' ? `it has ${row.state}` : `it is ${row.state}`;
}
