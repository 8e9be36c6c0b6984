import { Lazy } from '../../base/async/lazy.ts';
import type { Events } from '../../commit/events.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { ChildWait } from '../../model/feature-state.ts';
import { resume } from '../../model/moves.ts';
import { hasEnded, waitOf } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import { updateRow } from '../../ports/writes.ts';
import type { JournalEvent } from '../steps/index.ts';
import { readJournal } from '../steps/index.ts';
import { lastUnfinished } from './scan.ts';
import type { ChildState } from './state.ts';
import { childStateOf } from './state.ts';
import { referencesIn } from './stored-lists.ts';

/**
 * Resumes a suspended parent if all children of one of its calls have ended. Otherwise it has the last unfinished child of
 * each call wake the parent. It is done after a suspension and after the end of such a child, so one of the two sees the other.
 */
export async function reviewParent(store: StoreGateway, events: Events, reference: string): Promise<void> {
  for (;;) {
    const [parent] = await store.mapReferenced([reference], (row) => row);
    const wait = waitOf(parent);
    if (!parent || !wait?.children) return;
    const journal = new Lazy(() => readJournal(store, parent));
    const children = await Promise.all(wait.children.map((own) => advance(store, own, journal)));
    if (children.every((own, index) => own === wait.children?.[index])) return;
    const isOver = children.some(({ left }) => left === 0);
    const next = isOver ? resume(parent, store.clock.now()) : withFeatureState(parent, { wait: { ...wait, children } });
    if (!(await store.commit([updateRow(parent, next)]))) continue;
    if (isOver) events.entered(next);
    return;
  }
}

/** Gives `wait` itself if the child that it is waiting for has not ended. */
async function advance(store: StoreGateway, wait: ChildWait, journal: Lazy<JournalEvent[]>): Promise<ChildWait> {
  let [own, references]: [ChildWait, string[] | undefined] = [wait, undefined];
  while (own.left > 0 && !(await watch(store, own.last))) {
    if (own.left > 1) references ??= await referencesIn(store, await journal.get(), own.name);
    const left = await lastUnfinished(store, references ?? [], own.left - 1);
    own = { ...own, left, last: references?.[left - 1] ?? own.last };
  }
  return own;
}

/** Has a child wake its parent when it ends. Resolves to false if it has ended already. */
async function watch(store: StoreGateway, reference: string): Promise<boolean> {
  for (;;) {
    const [child] = await store.mapReferenced([reference], (row) => row);
    if (!child || hasEnded(child.state)) return false;
    if (childStateOf(child).wakes) return true;
    if (await store.commit([updateRow(child, withFeatureState<ChildState>(child, { wakes: true }))])) return true;
  }
}
