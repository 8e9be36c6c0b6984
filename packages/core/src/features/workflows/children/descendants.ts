import { uniq } from 'es-toolkit';
import type { Eventual } from '../../../base/async/eventual.ts';
import { hasCode, OperantError } from '../../../base/errors.ts';
import { BATCH_WRITES } from '../../../commit/batching.ts';
import type { Events } from '../../../commit/events.ts';
import type { Fence } from '../../../commit/fence.ts';
import { FencedGateway } from '../../../commit/fence.ts';
import type { StoreGateway } from '../../../commit/gateway.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import { cancel } from '../../../model/end.ts';
import { END_STATES } from '../../../model/policy.ts';
import type { Row, State } from '../../../model/row.ts';
import { hasEnded } from '../../../model/row.ts';
import { idInTerm, lookupRange, markOfTerm } from '../../../model/terms.ts';
import { touch } from '../../../model/transitions.ts';
import type { Mark } from '../../../ports/store.ts';
import { updateRow } from '../../../ports/writes.ts';
import type { JournalEntry } from '../journal/entry.ts';
import type { JournalEvent } from '../journal/events.ts';
import type { History } from '../journal/history.ts';
import type { Journal } from '../journal/journal.ts';
import { isInSeries } from './create.ts';
import { isCanceled, isChildOf } from './state.ts';
import { loadList } from './stored-lists.ts';

/** Each has a section of its own in the index of terms, and `scheduled` shares its section with `queued` and `running`. */
const UNFINISHED: readonly State[] = ['waiting', 'held', 'scheduled'];

type Parent = Pick<Row, 'id' | 'position'>;

/** Calls `visit` for each child that the index has in these states, until that gives true. It also has those that a crash kept from the journal. */
export async function visitChildren(
  store: StoreGateway,
  parent: Parent,
  states: readonly State[],
  visit: (child: Row) => Eventual<boolean>,
): Promise<void> {
  let open: { state: State; mark?: Mark }[] = states.map((state) => ({ state }));
  while (open.length > 0) {
    const pages = await store.driver.terms(
      open.map(({ state, mark }) => lookupRange({ parent: parent.id }, state, { mark, limit: BATCH_WRITES })),
    );
    const isOwn = (row: Row | undefined): row is Row => !!row && isChildOf(row, parent);
    if ((await store.mapRows(uniq(pages.flat().map(idInTerm)), (row) => isOwn(row) && visit(row))).includes(true))
      return;
    open = open.flatMap(({ state }, index) => {
      const last = pages[index]?.[BATCH_WRITES - 1];
      return last === undefined ? [] : [{ state, mark: markOfTerm(last) }];
    });
  }
}

/** The same, for children in any state. */
export function visitAllChildren(
  store: StoreGateway,
  parent: Parent,
  visit: (child: Row) => Promise<unknown>,
): Promise<void> {
  return visitChildren(store, parent, [...UNFINISHED, ...END_STATES], (child) => visit(child).then(() => false));
}

/** Which of a parent's children are meant: those of the calls with these series, or all. */
type Calls = readonly string[] | undefined;

function isAmong(calls: Calls, { position }: Row): boolean {
  return !calls || calls.some((series) => isInSeries(position, series));
}

/** One of an operation's children that has not ended. */
export async function unfinishedChildOf(store: StoreGateway, parent: Parent, calls?: Calls): Promise<Row | undefined> {
  let found: Row | undefined;
  await visitChildren(store, parent, UNFINISHED, (child) => {
    if (!hasEnded(child.state) && isAmong(calls, child)) found = child;
    return found !== undefined;
  });
  return found;
}

/** The same at any depth. A child that has ended may have left children of its own going. */
export async function unfinishedDescendantOf(
  store: StoreGateway,
  parent: Parent,
  calls?: Calls,
): Promise<Row | undefined> {
  let found = await unfinishedChildOf(store, parent, calls);
  const searchBelow = async (child: Row): Promise<boolean> => {
    const below = await unfinishedDescendantOf(store, child);
    found ??= below;
    return !!below;
  };
  if (!found)
    await visitChildren(
      store,
      parent,
      END_STATES,
      (child) => !!child.features?.children && isAmong(calls, child) && searchBelow(child),
    );
  return found;
}

/** The one child of a call, or the operation that it awaits in the place of one. A crash may have kept its list from the journal. */
export async function childOfCall(
  { store, row }: RunHandle,
  journal: Journal,
  entry: JournalEntry,
): Promise<Row | undefined> {
  if (entry.children)
    return (await store.mapReferenced(await loadList<string>(journal, entry.children), (child) => child))[0];
  let found: Row | undefined;
  await visitAllChildren(store, row, async (child) => {
    if (isAmong([seriesOf(entry)], child)) found = child;
  });
  return found;
}

/** The call that has made a child, unless that was undone or rewound. */
export function callOf({ entries }: History, child: Row): JournalEntry | undefined {
  return [...entries.values()].find(
    (entry) => entry.type === 'call' && entry.opening && isAmong([seriesOf(entry)], child),
  );
}

export function seriesOf({ opening }: JournalEntry): string {
  return (opening as JournalEvent<'call'>).details.series;
}

/** For a parent that was canceled or deleted. */
export async function cancelChildren(store: StoreGateway, events: Events, parent: Parent): Promise<void> {
  const isThere = (await store.readOne(parent.id))?.position === parent.position;
  const fenced = isThere ? new FencedGateway(store, whileCanceled(store, parent)) : store;
  try {
    await cancelBelow(fenced, events, parent, `Its parent ${parent.id} was ${isThere ? 'canceled' : 'deleted'}.`);
  } catch (error) {
    if (!hasCode(error, 'WRONG_STATE')) throw error;
  }
}

/** For a parent's own attempt. */
export function cancelOwnChildren(
  { store, fence, events, row }: RunHandle,
  calls: Calls,
  reason: string,
): Promise<void> {
  return cancelBelow(new FencedGateway(store, fence), events, row, reason, calls);
}

/** Canceling a child leaves a task for its own children. A child can move in the index meanwhile, so it goes on until it finds none to cancel. */
async function cancelBelow(
  store: StoreGateway,
  events: Events,
  parent: Parent,
  reason: string,
  calls?: Calls,
): Promise<void> {
  for (let hasCanceled = true; hasCanceled; ) {
    hasCanceled = false;
    await visitChildren(store, parent, UNFINISHED, async (child) => {
      const canceled =
        isAmong(calls, child) && (await store.update(child, (found) => cancel(found, store.clock.now(), reason)));
      if (canceled) events.entered(canceled);
      hasCanceled ||= !!canceled;
      return false;
    });
  }
  await visitChildren(
    store,
    parent,
    ['finished', 'failed'],
    (child) =>
      !!child.features?.children &&
      isAmong(calls, child) &&
      cancelBelow(store, events, child, reason).then(() => false),
  );
}

/** A parent that is retried needs its children again, so each commit also rewrites the parent, and applies only while that is canceled. */
function whileCanceled(store: StoreGateway, { id, position }: Parent): Fence {
  const read = async (): Promise<Row | undefined> => {
    const parent = await store.readOne(id);
    if (parent?.position !== position) return undefined;
    if (isCanceled(parent)) return parent;
    throw new OperantError('WRONG_STATE', `${id} has been retried.`);
  };
  return {
    operationId: id,
    check: async () => void (await read()),
    commit: async (transaction) => {
      const parent = await read();
      return store.commitAsIs(parent ? [...transaction, updateRow(parent, touch(parent))] : transaction);
    },
  };
}
