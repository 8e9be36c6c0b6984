import { isDeepStrictEqual } from 'node:util';
import { invalid } from '../../base/errors.ts';
import { checkChoice, checkName, checkQueue, checkText } from '../../base/input/checks.ts';
import { parseBound, type When } from '../../base/time/when.ts';
import { decode, isPlainObject } from '../../base/values/codec.ts';
import { definitionOf } from '../../definition/definition.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { Key } from '../../features/keys/index.ts';
import { groupOf, hasEnded, isRetrying, listedAt, owesUndos, type Row, STATES, type State } from '../../model/row.ts';

export interface Filter {
  state?: State | readonly State[];
  /** A class, or its name. */
  name?: OperationClass | string;
  queue?: string;
  tag?: string;
  key?: Key;
  /** What `by` of its limit gave, or else that of its batch. */
  group?: Key;
  /** The id of the operation whose `call` or `callMany` made it. */
  parent?: string;
  /** From this time on: when it ended or, if it has not, when it is due. */
  from?: When;
  /** Up to and including this time. */
  to?: When;
  /** Fields that the payload must have. An object matches one that has at least its fields. */
  where?: Record<string, unknown>;
  /** A text that the message of the last error holds. */
  error?: string;
  /** With true, only those whose latest try threw, and that have not ended. */
  retrying?: true;
  /** With true, only those whose stored steps do not match the code. */
  diverged?: true;
  /** With true, only those that have ended with an undo that could not be done. */
  owing?: true;
}

export const FILTER_KEYS = [
  'state',
  'name',
  'queue',
  'tag',
  'key',
  'group',
  'parent',
  'from',
  'to',
  'where',
  'error',
  'retrying',
  'diverged',
  'owing',
] as const;

/** A filter, checked. */
export interface Selection {
  readonly states: readonly State[];
  /** A class stands for its former names too. */
  readonly names: readonly string[] | undefined;
  readonly queue: string | undefined;
  readonly tag: string | undefined;
  readonly key: string | undefined;
  readonly group: string | undefined;
  readonly parent: string | undefined;
  readonly from: number | undefined;
  readonly to: number | undefined;
  readonly error: string | undefined;
  readonly retrying: true | undefined;
  readonly diverged: true | undefined;
  readonly owing: true | undefined;
  readonly where: Record<string, unknown> | undefined;
}

/** `now` is what a delay in `from` or `to` counts from. */
export function parseFilter(
  { state, name, queue, tag, key, group, parent, from, to, where, error, retrying, diverged, owing }: Filter,
  now: number,
): Selection {
  if (where !== undefined && !isPlainObject(where))
    throw invalid('where', where, 'must be an object, such as { userId: 7 }.');
  if (error !== undefined && typeof error !== 'string' && typeof error !== 'number')
    throw invalid('error', error, "must be a text, such as 'timed out'.");
  for (const [option, value] of Object.entries({ retrying, diverged, owing }))
    if (value !== undefined && value !== true) throw invalid(option, value, 'must be true, or be left out.');
  const wanted = state === undefined ? STATES : [state].flat().map(parseState);
  return {
    states: STATES.filter(
      (candidate) =>
        wanted.includes(candidate) &&
        !((retrying ?? diverged) && hasEnded(candidate)) &&
        !(owing && candidate !== 'failed' && candidate !== 'canceled'),
    ),
    names: name === undefined ? name : typeof name === 'string' ? [checkName('name', name)] : definitionOf(name).names,
    key: key === undefined ? key : checkText('key', key),
    group: group === undefined ? group : checkText('group', group),
    parent: parent === undefined ? parent : checkName('parent', parent),
    queue: queue === undefined ? queue : checkQueue('queue', queue),
    tag: tag === undefined ? tag : checkName('tag', tag),
    from: from === undefined ? from : parseBound('from', from, now),
    to: to === undefined ? to : parseBound('to', to, now),
    where,
    error: error === undefined ? error : String(error),
    retrying,
    diverged,
    owing,
  };
}

export function checkFilter(filter: Filter): void {
  parseFilter(filter, 0);
}

function parseState(state: unknown): State {
  return checkChoice('state', typeof state === 'string' ? state.replace(/cancelled/i, 'canceled') : state, STATES);
}

/** Whether the store's counts are enough to answer it. */
export function isCounted({
  tag,
  key,
  group,
  parent,
  from,
  to,
  where,
  error,
  retrying,
  diverged,
  owing,
}: Selection): boolean {
  return [tag, key, group, parent, from, to, where, error, retrying, diverged, owing].every(
    (condition) => condition === undefined,
  );
}

export function matches(
  row: Row,
  {
    states,
    names,
    queue,
    tag,
    key,
    group,
    parent,
    from = -Infinity,
    to = Infinity,
    where,
    error,
    retrying,
    diverged,
    owing,
  }: Selection,
): boolean {
  return (
    states.includes(row.state) &&
    (names === undefined || names.includes(row.policy.name)) &&
    (key === undefined || row.features?.key === key) &&
    (group === undefined || groupOf(row) === group) &&
    (parent === undefined || row.features?.parent === parent) &&
    (queue === undefined || row.policy.queue === queue) &&
    (tag === undefined || row.tags.includes(tag)) &&
    (error === undefined || (row.errors.at(-1)?.message.includes(error) ?? false)) &&
    (retrying === undefined || isRetrying(row)) &&
    (diverged === undefined || !!row.features?.diverged) &&
    (owing === undefined || owesUndos(row)) &&
    listedAt(row) >= from &&
    listedAt(row) <= to &&
    (where === undefined || contains(decode(row.payload), where))
  );
}

export function contains(value: unknown, wanted: unknown): boolean {
  if (!isPlainObject(wanted)) return isDeepStrictEqual(value, wanted);
  return isPlainObject(value) && Object.entries(wanted).every(([key, field]) => contains(value[key], field));
}
