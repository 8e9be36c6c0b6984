import { chunk } from 'es-toolkit';
import type { ErrorCode } from '../../../base/errors.ts';
import { defined, hasCode, OperantError, show } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { BATCH_WRITES } from '../../../commit/batching.ts';
import { pauseOrThrow } from '../../../commit/retries.ts';
import type { Definition } from '../../../definition/definition.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import { holdsTurn } from '../../../model/groups.ts';
import { idInSeries, SERIES_LENGTH } from '../../../model/ids.ts';
import type { Row } from '../../../model/row.ts';
import { groupLaneOf, referenceTo } from '../../../model/row.ts';
import type { Draft } from '../../../model/transitions.ts';
import type { DependantDraft } from '../../dependencies/index.ts';
import { addDependants, awaitedBy } from '../../dependencies/index.ts';
import type { ChildState } from './state.ts';
import { childStateOf } from './state.ts';

/** The children of one call. The layer that schedules and retries operations supplies these functions, and their writes are fenced. */
export interface ChildRequest {
  /** Checks the class, the payloads and the options. */
  prepare(): Promise<Prepared>;
  /** Resolves to the reference of the stored operation for each. */
  store(drafts: Draft[]): Promise<string[]>;
  retry(child: Row): Promise<unknown>;
}

export interface Prepared {
  readonly definition: Definition;
  readonly drafts: Draft[];
}

/** False for an operation that had the id or the key already, and is awaited in the place of a child. */
export function isInSeries(reference: string, series: string): boolean {
  return reference.startsWith(series.slice(0, SERIES_LENGTH));
}

/**
 * Stores the children of a call, through any outage of the store, and resolves to their references. Their positions come
 * from the series, so those that an earlier try has stored are recognised. It uses up `drafts`, to save memory.
 */
export async function storeChildren(
  run: RunHandle,
  request: ChildRequest,
  drafts: Draft[],
  { series, isRepeat }: { series: string; isRepeat: boolean },
): Promise<string[]> {
  makeChildrenOf(run.row, drafts, series);
  for (let mayBeStored = isRepeat; ; mayBeStored = true) {
    try {
      if (!mayBeStored) return await request.store(drafts);
      const found = await run.store.mapRows(
        drafts.map(({ id, position }) => id ?? defined(position)),
        (row, index) => (row?.position === drafts[index]?.position ? row && referenceTo(row) : undefined),
      );
      const added = (await request.store(drafts.filter((_, index) => !found[index]))).reverse();
      return found.map((reference) => reference ?? defined(added.pop()));
    } catch (error) {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
      await pauseOrThrow(error, run.retries);
    }
  }
}

/** Has operations that are not the caller's children wake it, and be kept for it, as its children are. */
export async function awaitExisting({ store, row: caller }: RunHandle, references: readonly string[]): Promise<void> {
  for (const some of chunk(references, BATCH_WRITES))
    await store.mapReferenced(
      some,
      (row) => row && addDependants(store, row, [referenceTo(caller)], false).then(() => {}),
    );
}

function makeChildrenOf(parent: Row, drafts: Draft[], series: string): void {
  const generation = generationOf(parent) + 1;
  // Children with no other feature state share this object, so it is encoded once.
  const own: ChildState = {
    ...awaitedBy(parent),
    parent: parent.id,
    parentContinued: parent.features?.continued,
    generation: generation > 1 ? generation : undefined,
    above: orderedGroupsOf(parent),
  };
  for (const [index, draft] of drafts.entries()) {
    const features: ChildState = index === drafts.length - 1 ? { ...own, wakes: true } : own;
    drafts[index] = {
      ...draft,
      value: undefined,
      position: idInSeries(series, index),
      features: draft.features ? { ...draft.features, ...features } : features,
    };
  }
}

/** Those of an operation and of its ancestors. */
function orderedGroupsOf(row: Row): readonly string[] | undefined {
  const { above } = childStateOf(row);
  return holdsTurn(row) ? [...(above ?? []), defined(groupLaneOf(row))] : above;
}

function generationOf(row: Row): number {
  const { parent, generation = 1 } = childStateOf(row);
  return parent === undefined ? 0 : generation;
}

/** What no retry would change. */
export function problemWith(
  parent: Row,
  name: string,
  drafts: readonly DependantDraft[],
  storedCount: number | undefined,
  earlierChildren: number,
): OperantError | undefined {
  const refuse = (code: ErrorCode, problem: string): OperantError =>
    new OperantError(code, `The call ${show(name)} ${problem}`);
  const { length } = drafts;
  if (storedCount !== undefined && storedCount !== length)
    return refuse(
      'INVALID_ARGUMENT',
      `has ${length} items, but had ${storedCount} in an attempt that stored some of them. Make the list in a step, so that it stays the same.`,
    );
  if (length > LIMITS.childrenInACall)
    return refuse(
      'LIMIT_EXCEEDED',
      `has ${length} items, but the limit is ${LIMITS.childrenInACall}. Give each child a part of the list.`,
    );
  if (storedCount === undefined && earlierChildren + length > LIMITS.children)
    return refuse(
      'LIMIT_EXCEEDED',
      `would give the operation more than ${LIMITS.children} children, which is the limit. Let its children have children of their own.`,
    );
  if (generationOf(parent) >= LIMITS.generations)
    return refuse(
      'LIMIT_EXCEEDED',
      `would nest children more than ${LIMITS.generations} deep, which is the limit. Does a class call itself without end?`,
    );
  const key = parent.features?.key;
  const needsParent = ({ id, policy, features, dependencyIds }: DependantDraft): boolean =>
    id === parent.id ||
    !!dependencyIds?.includes(parent.id) ||
    (key !== undefined && features?.key === key && policy.name === parent.policy.name);
  const groups = orderedGroupsOf(parent);
  if (groups && drafts.some(({ features }) => features?.lane !== undefined && groups.includes(features.lane)))
    return refuse(
      'INVALID_ARGUMENT',
      'makes a child in the ordered group of its own operation or of an ancestor, and each would wait for the other.',
    );
  return drafts.some(needsParent)
    ? refuse('INVALID_ARGUMENT', 'names its own operation by id, key or after, and would wait for ever.')
    : undefined;
}
