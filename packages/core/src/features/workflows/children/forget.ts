/** A parent's journal has a copy of each child's result or error. When a child is erased, that copy must go too. */

import { union } from 'es-toolkit';
import { defined } from '../../../base/errors.ts';
import type { Events } from '../../../commit/events.ts';
import { followUp } from '../../../commit/follow-ups.ts';
import type { StoreGateway } from '../../../commit/gateway.ts';
import { readValues, replaceValue } from '../../../commit/value-list.ts';
import { end } from '../../../model/end.ts';
import { hasEnded, type Row, referenceTo } from '../../../model/row.ts';
import { withFeatureState } from '../../../model/transitions.ts';
import type { EntryWrite, RowWrite } from '../../../ports/store.ts';
import { updateRow } from '../../../ports/writes.ts';
import type { JournalEvent } from '../journal/events.ts';
import { isKind } from '../journal/events.ts';
import { readHistory } from '../journal/history.ts';
import type { WorkflowState } from '../journal/state.ts';
import { workflowStateOf } from '../journal/state.ts';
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

/** How long the task waits for a parent's attempt to end. */
const RUNNING_PARENT_MS = 1000;

/**
 * The parent then finds these children as it would any that were deleted before it read their outcomes. But a replay gets
 * to an undo only through the results before it. So a parent that owes such an undo fails, and forgets after its cleanup.
 */
export async function forgetOutcomes(
  store: StoreGateway,
  events: Events,
  parent: string,
  children: ReadonlySet<string>,
): Promise<void> {
  for (;;) {
    const [row] = await store.mapReferenced([parent], (found) => found);
    if (!row) return;
    const history = await readHistory(store, row);
    const copies = await copiesIn(store, history.events, children);
    const isNeeded =
      row.state !== 'finished' && copies.some(({ event }) => event.index <= (history.owed[0]?.owedAt ?? -1));
    if (await (isNeeded ? failAndKeep(store, events, row, children) : blank(store, row, copies))) return;
  }
}

/** The tasks for a parent that has kept erased results, once it owes no undo. */
export function forgetAfterUndos({ before, after }: RowWrite): EntryWrite[] {
  const erased = workflowStateOf(after).erased;
  const owes = (row: Row | undefined): boolean => !!row?.features?.undos && row.state !== 'finished';
  if (!after || !erased || owes(after) || !owes(before)) return [];
  return erased.map((child) => followUp<ForgetTask>({ task: 'forget outcome', parent: referenceTo(after), child }));
}

/** An event with outcomes, and its text without the erased ones. */
interface Copy {
  readonly event: JournalEvent;
  readonly text: string;
}

async function copiesIn(
  store: StoreGateway,
  events: readonly JournalEvent[],
  children: ReadonlySet<string>,
): Promise<Copy[]> {
  const copies: Copy[] = [];
  /** By the name of a call, its latest list of children. */
  const lists = new Map<string, string[]>();
  for (const event of events) {
    if (!isKind(event, 'children') && !isKind(event, 'outcomes')) continue;
    const { name, details } = event;
    const all = lists.get(name) ?? [];
    if (details.kind === 'children') {
      lists.set(name, all.slice(0, details.from).concat(await referencesIn(store, [event])));
      continue;
    }
    const isErased = all.slice(details.from, details.from + details.count).map((child) => children.has(child));
    if (!isErased.includes(true)) continue;
    const stored = defined((await readValues(store, [event]))[0]);
    const outcomes: Outcome[] = JSON.parse(stored);
    const text = JSON.stringify(
      outcomes.map((outcome, index) => (isErased[index] && holdsData(outcome) ? null : outcome)),
    );
    if (text !== stored) copies.push({ event, text });
  }
  return copies;
}

/** Resolves to false after a lost race. */
async function blank(store: StoreGateway, start: Row, copies: readonly Copy[]): Promise<boolean> {
  let row = start;
  for (const { event, text } of copies) {
    const { list, writes } = await replaceValue(store, defined(row.features?.steps), event, text);
    const next = withFeatureState(row, { steps: list });
    if (!(await store.commit([updateRow(row, next), ...writes]))) return false;
    row = next;
  }
  return true;
}

/** Resolves to false after a lost race. */
async function failAndKeep(
  store: StoreGateway,
  events: Events,
  row: Row,
  children: ReadonlySet<string>,
): Promise<boolean> {
  const now = store.clock.now();
  const isGoing = !hasEnded(row.state) && !row.features?.cleanup;
  if (isGoing && row.state === 'running') {
    const again = (child: string): EntryWrite =>
      followUp<ForgetTask>({ task: 'forget outcome', parent: referenceTo(row), child }, now + RUNNING_PARENT_MS);
    return store.commitAll([...children].map(again)).then(() => true);
  }
  const error = { name: 'OperantError', code: 'NOT_FOUND', message: 'A child whose result it had used was erased.' };
  const erased = union(workflowStateOf(row).erased ?? [], [...children]);
  const next = withFeatureState<WorkflowState>(isGoing ? end(row, { kind: 'failed', error }, now) : row, { erased });
  if (!(await store.commit([updateRow(row, next)]))) return false;
  if (isGoing) events.entered(next);
  return true;
}

/** No result, or one digit, says nothing of a person. It stays, so that a parent which is still going is not disturbed. */
function holdsData(outcome: Outcome): boolean {
  return typeof outcome !== 'string' || outcome.length > 1;
}
