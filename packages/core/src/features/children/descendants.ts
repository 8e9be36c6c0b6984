import { uniq } from 'es-toolkit';
import type { Eventual } from '../../base/async/eventual.ts';
import { hasCode, OperantError } from '../../base/errors.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import type { Events } from '../../commit/events.ts';
import type { Fence } from '../../commit/fence.ts';
import { FencedGateway } from '../../commit/fence.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { cancel } from '../../model/end.ts';
import { END_STATES } from '../../model/policy.ts';
import type { Row, State } from '../../model/row.ts';
import { hasEnded, referenceTo } from '../../model/row.ts';
import { idInTerm, lookupRange, markOfTerm } from '../../model/terms.ts';
import { touch } from '../../model/transitions.ts';
import type { Mark } from '../../ports/store.ts';
import { updateRow } from '../../ports/writes.ts';
import { isCanceled, isChildOf } from './state.ts';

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

/** The reference of one of an operation's children that has not ended. */
export async function unfinishedChildOf(store: StoreGateway, parent: Row): Promise<string | undefined> {
  let found: string | undefined;
  await visitChildren(store, parent, UNFINISHED, (child) => {
    if (!hasEnded(child.state)) found = referenceTo(child);
    return found !== undefined;
  });
  return found;
}

/** Canceling a child leaves a task for its own children. A child can move in the index meanwhile, so it goes on until it finds none to cancel. */
export async function cancelChildren(store: StoreGateway, events: Events, parent: Parent): Promise<void> {
  const isThere = (await store.readOne(parent.id))?.position === parent.position;
  const fenced = isThere ? new FencedGateway(store, whileCanceled(store, parent)) : store;
  const reason = `Its parent ${parent.id} was ${isThere ? 'canceled' : 'deleted'}.`;
  const cancelBelow = async (ancestor: Parent): Promise<void> => {
    for (let hasCanceled = true; hasCanceled; ) {
      hasCanceled = false;
      await visitChildren(store, ancestor, UNFINISHED, async (child) => {
        const canceled = await fenced.update(child, (found) => cancel(found, store.clock.now(), reason));
        if (canceled) events.entered(canceled);
        hasCanceled ||= !!canceled;
        return false;
      });
    }
    // A child that has finished or failed may have left children of its own going.
    await visitChildren(
      store,
      ancestor,
      ['finished', 'failed'],
      (child) => !!child.features?.children && cancelBelow(child).then(() => false),
    );
  };
  try {
    await cancelBelow(parent);
  } catch (error) {
    if (!hasCode(error, 'WRONG_STATE')) throw error;
  }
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
