import { isDeepStrictEqual } from 'node:util';
import { pick } from 'es-toolkit';
import { invalid } from '../../base/errors.ts';
import { checkChoice, checkName, checkQueue, checkText } from '../../base/input/checks.ts';
import { parseBound, type When } from '../../base/time/when.ts';
import { decode, isPlainObject } from '../../base/values/codec.ts';
import { searchableText } from '../../base/values/thrown.ts';
import { definitionOf } from '../../definition/definition.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { Key } from '../../features/keys/index.ts';
import { blocksGroup } from '../../model/groups.ts';
import {
  groupsOf,
  isReady,
  isRetrying,
  lastErrorOf,
  listedAt,
  owesUndos,
  PENDING,
  type Row,
  STATES,
  type State,
} from '../../model/row.ts';

export interface Filter {
  state?: State | readonly State[];
  /** A class, or its name. */
  name?: OperationClass | string;
  queue?: string;
  tag?: string;
  key?: Key;
  /** What `by` of one of its limits gave, or that of its batch. */
  group?: Key;
  /** The id of the operation whose `call` or `callMany` made it. */
  parent?: string;
  /** From this time on: when it ended or, if it has not, when it is due. */
  from?: When;
  /** Up to and including this time. */
  to?: When;
  /** Fields that the payload must have. An object matches one that has at least its fields, and a list that has such an item. */
  where?: Record<string, unknown>;
  /** A text in the name, message, code or causes of the last error. */
  error?: string;
  /** With true, only those whose latest try threw, and that have not ended. */
  retrying?: true;
  /** With true, only those whose stored steps do not match the code. */
  diverged?: true;
  /** With true, only those that have ended with an undo that could not be done. */
  owing?: true;
  /** With true, only those that have failed and block their ordered group. */
  blocking?: true;
  /** With true, only those that wait for nothing but their time, a limit or a worker. */
  ready?: true;
}

/** The conditions that are true or left out, each with the states in which it can hold. */
const FLAGS = {
  retrying: { test: isRetrying, states: ['running', ...PENDING] },
  diverged: { test: (row) => !!row.features?.diverged, states: ['running', ...PENDING] },
  owing: { test: owesUndos, states: ['failed', 'canceled'] },
  blocking: { test: blocksGroup, states: ['failed'] },
  ready: { test: isReady, states: ['scheduled', 'waiting', 'queued'] },
} satisfies Record<string, { test(row: Row): boolean; states: readonly State[] }>;

type Flag = keyof typeof FLAGS;

export const FILTER_FLAGS = Object.keys(FLAGS) as Flag[];

/** The conditions that the store's counts cannot answer. */
const UNCOUNTED = ['tag', 'key', 'group', 'parent', 'from', 'to', 'where', 'error', ...FILTER_FLAGS] as const;

export const FILTER_KEYS = ['state', 'name', 'queue', ...UNCOUNTED] as const;

/** A filter, checked. */
export interface Selection extends Readonly<Pick<Filter, Flag>> {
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
  readonly where: Record<string, unknown> | undefined;
}

/** `now` is what a delay in `from` or `to` counts from. */
export function parseFilter(filter: Filter, now: number): Selection {
  const { state, name, queue, tag, key, group, parent, from, to, where, error } = filter;
  if (where !== undefined && !isPlainObject(where))
    throw invalid('where', where, 'must be an object, such as { userId: 7 }.');
  if (error !== undefined && typeof error !== 'string' && typeof error !== 'number')
    throw invalid('error', error, "must be a text, such as 'timed out'.");
  const flags = FILTER_FLAGS.filter((flag) => filter[flag] !== undefined);
  for (const flag of flags)
    if (filter[flag] !== true) throw invalid(flag, filter[flag], 'must be true, or be left out.');
  const wanted = state === undefined ? STATES : [state].flat().map(parseState);
  const allowed = [wanted, ...flags.map((flag): readonly State[] => FLAGS[flag].states)];
  return {
    ...pick(filter, flags),
    states: STATES.filter((candidate) => allowed.every((states) => states.includes(candidate))),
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
  };
}

export function checkFilter(filter: Filter): void {
  parseFilter(filter, 0);
}

function parseState(state: unknown): State {
  return checkChoice('state', typeof state === 'string' ? state.replace(/cancelled/i, 'canceled') : state, STATES);
}

/** Whether the store's counts are enough to answer it. */
export function isCounted(selection: Selection): boolean {
  return UNCOUNTED.every((condition) => selection[condition] === undefined);
}

export function matches(row: Row, selection: Selection): boolean {
  const { states, names, queue, tag, key, group, parent, from = -Infinity, to = Infinity, where, error } = selection;
  return (
    states.includes(row.state) &&
    (names === undefined || names.includes(row.policy.name)) &&
    (key === undefined || row.features?.key === key) &&
    (group === undefined || groupsOf(row).includes(group)) &&
    (parent === undefined || row.features?.parent === parent) &&
    (queue === undefined || row.policy.queue === queue) &&
    (tag === undefined || row.tags.includes(tag)) &&
    (error === undefined || [lastErrorOf(row)].some((last) => last && searchableText(last).includes(error))) &&
    FILTER_FLAGS.every((flag) => !selection[flag] || FLAGS[flag].test(row)) &&
    listedAt(row) >= from &&
    listedAt(row) <= to &&
    (where === undefined || contains(decode(row.payload), where))
  );
}

export function contains(value: unknown, wanted: unknown): boolean {
  if (!isPlainObject(wanted)) return isDeepStrictEqual(value, wanted);
  if (Array.isArray(value)) return value.some((item) => contains(item, wanted));
  return isPlainObject(value) && Object.entries(wanted).every(([key, field]) => contains(value[key], field));
}
