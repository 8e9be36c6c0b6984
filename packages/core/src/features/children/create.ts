import { chunk, uniqBy } from 'es-toolkit';
import type { ErrorCode } from '../../base/errors.ts';
import { defined, OperantError, show } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import { idInSeries, newId, SERIES_LENGTH } from '../../model/ids.ts';
import type { Row } from '../../model/row.ts';
import { hasEnded, referenceTo, waitlistOf } from '../../model/row.ts';
import type { Draft } from '../../model/transitions.ts';
import { holdsTurn } from '../../model/waitlists.ts';
import type { DependantDraft } from '../dependencies/index.ts';
import { addDependants, awaitedBy } from '../dependencies/index.ts';
import type { JournalEvent } from '../steps/index.ts';
import { type Replay, roundOf } from '../steps/index.ts';
import type { ChildState } from './state.ts';
import { childStateOf } from './state.ts';
import { addList } from './stored-lists.ts';

/** The children of one call. The layer that schedules and retries operations supplies these functions, and their writes are fenced. */
export interface ChildRequest {
  /** Checks the class, the payloads and the options. */
  prepare(): Promise<{ name: string; drafts: Draft[] }>;
  /** Resolves to the stored row for each. */
  store(drafts: readonly Draft[]): Promise<Row[]>;
  retry(child: Row): Promise<unknown>;
}

/**
 * Stores the children of a call and resolves to their references, which the journal then has. The call is noted first, with
 * the series of its children's positions. So after a crash in between, the children that are stored already are recognised.
 */
export async function createChildren(
  { run, journal }: Replay,
  name: string,
  request: ChildRequest,
): Promise<{ references: string[]; hasAllEnded: boolean }> {
  const { name: className, drafts } = await request.prepare();
  const begun = journal.last('call', name);
  const problem = problemWith(run.row, name, drafts, begun);
  if (problem) run.fail(problem);
  const series = begun?.details.series ?? newId(run.store.clock.now());
  if (!begun)
    await journal.add({
      name,
      details: { kind: 'call', class: className, count: drafts.length, series, round: roundOf(run.row) },
    });

  const children = asChildrenOf(run.row, drafts, series);
  const ids = begun ? children.map(({ id, position }) => id ?? defined(position)) : [];
  const found = await run.store.mapRows(ids, (row, index) =>
    row?.position === children[index]?.position ? row && referenceTo(row) : undefined,
  );
  const missing = children.filter((_, index) => !found[index]);
  const rows = await request.store(missing);

  // An id or a key that is in use gives an existing operation, which is awaited in the place of a child.
  const existing = uniqBy(
    rows.filter((row) => row.position.slice(0, SERIES_LENGTH) !== series.slice(0, SERIES_LENGTH)),
    ({ id }) => id,
  );
  for (const some of chunk(existing, BATCH_WRITES))
    await Promise.all(some.map((row) => addDependants(run.store, row, [referenceTo(run.row)], false)));

  let next = 0;
  const references = children.map((_, index) => found[index] ?? referenceTo(defined(rows[next++])));
  await addList(journal, 'children', name, references);
  return { references, hasAllEnded: rows.every(({ state }) => hasEnded(state)) };
}

function asChildrenOf(parent: Row, drafts: readonly Draft[], series: string): Draft[] {
  const generation = generationOf(parent) + 1;
  // Children with no other feature state share this object, so it is encoded once.
  const own: ChildState = {
    ...awaitedBy(parent),
    parent: parent.id,
    generation: generation > 1 ? generation : undefined,
    above: orderedGroupsOf(parent),
  };
  return drafts.map((draft, index) => {
    const features: ChildState = index === drafts.length - 1 ? { ...own, wakes: true } : own;
    return {
      ...draft,
      position: idInSeries(series, index),
      features: draft.features ? { ...draft.features, ...features } : features,
    };
  });
}

/** Those of an operation and of its ancestors. */
function orderedGroupsOf(row: Row): readonly string[] | undefined {
  const { above } = childStateOf(row);
  return holdsTurn(row) ? [...(above ?? []), defined(waitlistOf(row))] : above;
}

function generationOf(row: Row): number {
  const { parent, generation = 1 } = childStateOf(row);
  return parent === undefined ? 0 : generation;
}

/** What no retry would change. */
function problemWith(
  parent: Row,
  name: string,
  drafts: readonly DependantDraft[],
  begun: JournalEvent<'call'> | undefined,
): OperantError | undefined {
  const refuse = (code: ErrorCode, problem: string): OperantError =>
    new OperantError(code, `The call ${show(name)} ${problem}`);
  const { length } = drafts;
  if (begun && begun.details.count !== length)
    return refuse(
      'INVALID_ARGUMENT',
      `has ${length} items, but had ${begun.details.count} in an attempt that stored some of them. Make the list in a step, so that it stays the same.`,
    );
  if (length > LIMITS.childrenInACall)
    return refuse(
      'LIMIT_EXCEEDED',
      `has ${length} items, but the limit is ${LIMITS.childrenInACall}. Give each child a part of the list.`,
    );
  if (!begun && (parent.features?.children ?? 0) + length > LIMITS.children)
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
  if (groups && drafts.some(({ features }) => features?.line !== undefined && groups.includes(features.line)))
    return refuse(
      'INVALID_ARGUMENT',
      'makes a child in the ordered group of its own operation or of an ancestor, and each would wait for the other.',
    );
  return drafts.some(needsParent)
    ? refuse('INVALID_ARGUMENT', 'names its own operation by id, key or after, and would wait for ever.')
    : undefined;
}
