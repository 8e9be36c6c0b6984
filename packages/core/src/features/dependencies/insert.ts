import { chunk, uniq } from 'es-toolkit';
import { defined, invalid, OperantError, show } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import { isLocked } from '../../commit/locks.ts';
import { duplicateOf, type Row, referenceTo } from '../../model/row.ts';
import type { Draft } from '../../model/transitions.ts';
import type { Insertion } from '../../ports/feature.ts';
import type { EntryWrite, Transaction } from '../../ports/store.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { deleteEntry, setTimer } from '../../ports/writes.ts';
import { linkTask } from './follow-ups.ts';
import type { Linker } from './link.ts';
import { awaiting, dependencyStateOf } from './state.ts';

/** How long a producer has to link its own dependants before an Operator does. */
const LINK_MS = 10_000;

export interface DependantDraft extends Draft {
  readonly dependencyIds?: readonly string[];
}

/**
 * Stores dependants together with a task to link them. The producer then links them itself and deletes the task, so an
 * Operator finds it only after a crash. In a user's transaction, linking is left to the Operator, because it would lock
 * the dependencies until the user commits.
 */
export async function insertWithDependencies(
  linker: Linker,
  logger: Logger,
  insertion: Insertion,
  next: (insertion: Insertion) => Promise<Row[]>,
): Promise<Row[]> {
  const { access, isInUserTransaction } = insertion;
  const { rows, pages } = await addDependencies(insertion);
  /** By the id of the dependant. Another feature may add dependants of its own. */
  const tasks = new Map<string, EntryWrite>();
  const writesFor = (some: readonly Row[]): Transaction => {
    const dependants = some.filter(({ features }) => features?.after);
    if (!dependants[0]) return insertion.writesFor(some);
    const task = linkTask(dependants, isInUserTransaction ? 0 : dependants[0].createdAt + LINK_MS);
    for (const { id } of dependants) tasks.set(id, task);
    return [...insertion.writesFor(some), ...dependants.flatMap(({ token }) => pages.get(token) ?? []), task];
  };
  const stored = await next({ ...insertion, rows, writesFor });
  if (tasks.size === 0 || isInUserTransaction) return stored;

  const linked = new Map<Row, Row | undefined>();
  const taskWrites = uniq([...tasks.values()]);
  try {
    for (const part of chunk(uniq(stored.filter(({ id }) => tasks.has(id))), BATCH_WRITES))
      await Promise.all(part.map(async (row) => linked.set(row, await linker.link(row))));
    await access.commitAll(taskWrites.map((task) => deleteEntry(task, 'any')));
  } catch (error) {
    // The operations are stored, so the call succeeds. After a lock the store is up, and an Operator can try at once.
    const dueNow = taskWrites.map(({ after }) => setTimer({ ...defined(after), at: 0 }, 'any'));
    if (isLocked(error)) await access.commitAll(dueNow).catch(() => {});
    logger.debug({}, 'Linking dependencies was left to the Operator.');
  }
  return stored.map((row) => linked.get(row) ?? row);
}

/** Gives the rows with their lists of dependencies, and the pages of long lists by the token of their row. */
async function addDependencies(
  insertion: Insertion,
): Promise<{ rows: readonly Row[]; pages: Map<string, Transaction> }> {
  const drafts: readonly DependantDraft[] = insertion.drafts;
  const pages = new Map<string, Transaction>();
  if (!drafts.some(({ dependencyIds }) => dependencyIds)) return { rows: insertion.rows, pages };
  const references = await findReferences(insertion.access, insertion.rows, drafts);
  const rows = insertion.rows.map((made, index) => {
    const awaited = drafts[index]?.dependencyIds?.map((id) => defined(references.get(id)));
    if (!awaited) return made;
    const { row, writes } = awaiting(made, uniq(awaited), dependencyStateOf(made).afterFailure);
    if (writes.length > 0) pages.set(row.token, writes);
    return row;
  });
  return { rows, pages };
}

type Item = Pick<Row, 'id' | 'position' | 'features'>;

/** Rejects as storing these would for their dependencies. It is for a list that is stored in parts. */
export async function checkDependencies(access: StoreAccess, drafts: readonly DependantDraft[]): Promise<void> {
  if (!drafts.some(({ dependencyIds }) => dependencyIds)) return;
  await findReferences(
    access,
    drafts.map(({ id = '', features }) => ({ id, position: '', features })),
    drafts,
  );
}

/**
 * Gives the reference for each awaited id. A dependency must be stored already, or be an earlier item of the same call,
 * which is also what rules out cycles.
 */
async function findReferences(
  access: StoreAccess,
  rows: readonly Item[],
  drafts: readonly DependantDraft[],
): Promise<Map<string, string>> {
  const [earlierItems, mustExist] = [new Map<string, Item>(), new Set<string>()];
  for (const [index, row] of rows.entries()) {
    for (const id of drafts[index]?.dependencyIds ?? []) {
      if (earlierItems.get(id)?.features?.key !== undefined) {
        const rule = 'that item has a key, so its id may not be the stored one. Store it first, and pass its record.';
        throw invalid('An item of after', id, rule);
      }
      if (!earlierItems.has(id)) mustExist.add(id);
    }
    if (row.id !== row.position && !earlierItems.has(row.id)) earlierItems.set(row.id, row);
  }
  // The earlier items are looked up too, because a repeated call finds them stored.
  const ids = uniq(drafts.flatMap(({ dependencyIds = [] }) => dependencyIds));
  const references = new Map<string, string>();
  const duplicates: [id: string, holderId: string][] = [];
  await access.mapRows(ids, (stored, index) => {
    const [id, holderId] = [defined(ids[index]), duplicateOf(stored)];
    if (holderId) duplicates.push([id, holderId]);
    const row = stored ?? (mustExist.has(id) ? undefined : earlierItems.get(id));
    if (row) return void references.set(id, referenceTo(row));
    const message = `Nothing was stored, because after names ${show(id)}, which does not exist. It was never stored, or it has been pruned or deleted.`;
    throw new OperantError('NOT_FOUND', message, { ids: [id] });
  });
  for (const [id, holderId] of duplicates) {
    const holder = await access.readOne(holderId);
    if (holder) references.set(id, referenceTo(holder));
  }
  return references;
}
