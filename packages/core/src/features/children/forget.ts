/** A parent's journal has a copy of each child's result or error. When a child is erased, that copy must go too. */

import { defined } from '../../base/errors.ts';
import { followUp } from '../../commit/follow-ups.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { readValues, replaceValue } from '../../commit/value-list.ts';
import { type Row, referenceTo } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import type { EntryWrite } from '../../ports/store.ts';
import { updateRow } from '../../ports/writes.ts';
import { isKind, readJournal } from '../steps/index.ts';
import { type Outcome, referencesIn } from './stored-lists.ts';

/** Both are references. */
export interface ForgetTask {
  readonly task: 'forget outcome';
  readonly parent: string;
  readonly child: string;
}

export function forgetTask(parent: Row, child: Row): EntryWrite {
  return followUp<ForgetTask>({ task: 'forget outcome', parent: referenceTo(parent), child: referenceTo(child) });
}

/** The parent then finds these children as it would any that were deleted before it read their outcomes. */
export async function forgetOutcomes(
  store: StoreGateway,
  parent: string,
  children: ReadonlySet<string>,
): Promise<void> {
  for (;;) {
    const [row] = await store.mapReferenced([parent], (found) => found);
    if (!row || (await tryToForget(store, row, children))) return;
  }
}

/** Resolves to false after a lost race. */
async function tryToForget(store: StoreGateway, start: Row, children: ReadonlySet<string>): Promise<boolean> {
  let row = start;
  const events = await readJournal(store, row);
  const byCall = new Map<string, string[]>();
  for (const event of events.filter((own) => isKind(own, 'outcomes'))) {
    const { name, details } = event;
    const all = byCall.get(name) ?? (await referencesIn(store, events, name));
    byCall.set(name, all);
    const isErased = all.slice(details.from, details.from + details.count).map((child) => children.has(child));
    if (!isErased.includes(true)) continue;
    const outcomes: Outcome[] = JSON.parse(defined((await readValues(store, [event]))[0]));
    const text = JSON.stringify(
      outcomes.map((outcome, index) => (isErased[index] && holdsData(outcome) ? null : outcome)),
    );
    const { list, writes } = await replaceValue(store, defined(row.features?.steps), event, text);
    const next = withFeatureState(row, { steps: list });
    if (!(await store.commit([updateRow(row, next), ...writes]))) return false;
    row = next;
  }
  return true;
}

/** No result, or one digit, says nothing of a person. It stays, so that a parent which is still going is not disturbed. */
function holdsData(outcome: Outcome): boolean {
  return typeof outcome !== 'string' || outcome.length > 1;
}
