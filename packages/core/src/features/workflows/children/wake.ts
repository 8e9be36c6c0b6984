import { Lazy } from '../../../base/async/lazy.ts';
import type { Events } from '../../../commit/events.ts';
import type { StoreGateway } from '../../../commit/gateway.ts';
import type { ChildWait } from '../../../model/feature-state.ts';
import { resume } from '../../../model/moves.ts';
import { hasEnded, waitOf } from '../../../model/row.ts';
import { withFeatureState } from '../../../model/transitions.ts';
import { updateRow } from '../../../ports/writes.ts';
import { keyOf } from '../journal/entry.ts';
import type { History } from '../journal/history.ts';
import { readHistory } from '../journal/history.ts';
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
    const history = new Lazy(() => readHistory(store, parent));
    const children = await Promise.all(
      wait.children.map((own) => advance(store, own, history, own.name === '' ? reference : undefined)),
    );
    if (children.every((own, index) => own === wait.children?.[index])) return;
    const isOver = children.some(({ left }) => left === 0);
    const next = isOver ? resume(parent, store.clock.now()) : withFeatureState(parent, { wait: { ...wait, children } });
    if (!(await store.commit([updateRow(parent, next)]))) continue;
    if (isOver) events.entered(next);
    return;
  }
}

/** Gives `wait` itself if the child that it is waiting for has not ended. */
async function advance(
  store: StoreGateway,
  wait: ChildWait,
  history: Lazy<History>,
  ancestor: string | undefined,
): Promise<ChildWait> {
  let [own, references]: [ChildWait, string[] | undefined] = [wait, undefined];
  while (own.left > 0 && !(await watch(store, own.last, ancestor))) {
    if (own.left > 1 && !references) {
      const entry = (await history.get()).entries.get(keyOf('call', own.name, undefined));
      references = await referencesIn(store, entry?.children ?? []);
    }
    const left = await lastUnfinished(store, references ?? [], own.left - 1);
    own = { ...own, left, last: references?.[left - 1] ?? own.last };
  }
  return own;
}

/** Has a child wake its parent, or this ancestor, when it ends. Resolves to false if it has ended already. */
async function watch(store: StoreGateway, reference: string, ancestor: string | undefined): Promise<boolean> {
  for (;;) {
    const [child] = await store.mapReferenced([reference], (row) => row);
    if (!child || hasEnded(child.state)) return false;
    const { wakes, alsoWakes = [] } = childStateOf(child);
    if (ancestor === undefined ? wakes : alsoWakes.includes(ancestor)) return true;
    const state: ChildState = ancestor === undefined ? { wakes: true } : { alsoWakes: [...alsoWakes, ancestor] };
    if (await store.commit([updateRow(child, withFeatureState(child, state))])) return true;
  }
}
