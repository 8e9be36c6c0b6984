import { definitionOf } from '../definition/decorator.ts';
import type { OperationClass } from '../definition/operation.ts';
import { checkChoice, checkName, checkQueue } from '../input/checks.ts';
import { type Row, STATES, type State } from '../state/row.ts';

export interface Filter {
  state?: State | readonly State[];
  /** A class, or its name. */
  name?: OperationClass | string;
  queue?: string;
  tag?: string;
}

export const FILTER_KEYS = ['state', 'name', 'queue', 'tag'] as const;

/** A filter, checked. */
export interface Selection {
  readonly states: readonly State[];
  readonly name: string | undefined;
  readonly queue: string | undefined;
  readonly tag: string | undefined;
}

export function parseFilter({ state, name, queue, tag }: Filter): Selection {
  const wanted = state === undefined ? STATES : [state].flat().map(parseState);
  return {
    states: STATES.filter((candidate) => wanted.includes(candidate)),
    name:
      name === undefined ? name : typeof name === 'string' ? checkName('name', name) : definitionOf(name).policy.name,
    queue: queue === undefined ? queue : checkQueue('queue', queue),
    tag: tag === undefined ? tag : checkName('tag', tag),
  };
}

function parseState(state: unknown): State {
  return checkChoice('state', typeof state === 'string' ? state.replace(/cancelled/i, 'canceled') : state, STATES);
}

/** Whether the store's counts are enough to answer it. */
export function isCounted({ tag }: Selection): boolean {
  return tag === undefined;
}

export function matches(row: Row, { states, name, queue, tag }: Selection): boolean {
  return (
    states.includes(row.state) &&
    (name === undefined || row.policy.name === name) &&
    (queue === undefined || row.policy.queue === queue) &&
    (tag === undefined || row.tags.includes(tag))
  );
}
