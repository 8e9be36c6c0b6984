import { defined } from '../../base/errors.ts';
import type { Item, NewItem } from '../../commit/value-list.ts';
import { readItems } from '../../commit/value-list.ts';
import type { FeatureState } from '../../model/feature-state.ts';
import { NO_FEATURE_STATE } from '../../model/feature-state.ts';
import type { Row } from '../../model/row.ts';
import type { StoreAccess } from '../../ports/store-access.ts';

/** What an operation's journal can hold. Each event has the name that `run()` gave. The kinds and their members are part of the stored format. */
export type EventDetails = {
  readonly at?: number;
} /** The value is the step's result. The steps of format 1 have no details at all. */ & (
  | { readonly kind?: 'step'; readonly startedAt?: number; readonly hasUndo?: true }
  /** A step threw, and `run()` caught that and went on. The value describes the error. It is stored late, and belongs `before` the event with that index. */
  | { readonly kind: 'threw'; readonly startedAt: number; readonly round: number; readonly before: number }
  /** `run()` ended because of the setback that the event with this index stands for, so the next attempt does not get it again. */
  | { readonly kind: 'forgotten'; readonly index: number }
  | { readonly kind: 'undone'; readonly startedAt: number; readonly round: number }
  /** The value is the text of the last error. */
  | { readonly kind: 'undo given up'; readonly round: number }
  | { readonly kind: 'sleep'; readonly until: number }
  | { readonly kind: 'woke' }
  /** `number` counts the calls of `receive` with this name. */
  | { readonly kind: 'receive'; readonly number: number; readonly until?: number }
  /** The value is the message's. */
  | { readonly kind: 'received'; readonly number: number }
  | { readonly kind: 'timed out'; readonly number: number }
  /** The positions of the children come from `series`, so storing them again after a crash makes none twice. */
  | {
      readonly kind: 'call';
      readonly class: string;
      readonly count: number;
      readonly series: string;
      readonly round: number;
    }
  /** The value is a JSON list of the references, or the outcomes, of the children from the index `from` on. */
  | { readonly kind: 'children' | 'outcomes'; readonly from: number; readonly count: number }
  /** The children that had failed were retried, so earlier outcomes no longer hold. */
  | { readonly kind: 'retried'; readonly round: number }
);

export type EventKind = NonNullable<EventDetails['kind']>;

type OfKind<Details, Kind> = Details extends { readonly kind?: infer Own }
  ? Kind extends Own
    ? Details
    : never
  : never;

export type JournalEvent<Kind extends EventKind = EventKind> = Item<OfKind<EventDetails, Kind>>;
export type NewEvent = NewItem<EventDetails>;

export function kindOf({ details }: JournalEvent): EventKind {
  return details.kind ?? 'step';
}

export function isKind<Kind extends EventKind>(event: JournalEvent, kind: Kind): event is JournalEvent<Kind> {
  return kindOf(event) === kind;
}

/** Where an event belongs among the others. */
export function orderOf({ index, details }: JournalEvent): number {
  return details.kind === 'threw' ? details.before - 0.5 : index;
}

export function readJournal(access: StoreAccess, { features }: Row): Promise<JournalEvent[]> {
  return readItems<EventDetails>(access, features?.steps);
}

export function roundOf({ features }: Row): number {
  return features?.round ?? 0;
}

/** The steps that are done and not undone, oldest first. */
export function doneSteps(events: readonly JournalEvent[]): JournalEvent<'step'>[] {
  const done = new Map<string, JournalEvent<'step'>>();
  for (const event of events) {
    if (isKind(event, 'step')) done.set(event.name, event);
    else if (isKind(event, 'undone')) done.delete(event.name);
  }
  return [...done.values()];
}

/** The counts that the row keeps of its journal, once these events have been added. */
export function countsAfter(features: FeatureState | null, events: readonly NewEvent[]): FeatureState {
  let { stepsDone = features?.steps?.length ?? 0, undos, children } = features ?? NO_FEATURE_STATE;
  for (const { details } of events) {
    if (details.kind === 'step') stepsDone++;
    if (details.kind === 'step' && details.hasUndo) undos = (undos ?? 0) + 1;
    if (details.kind === 'undone') [stepsDone, undos] = [stepsDone - 1, defined(undos) - 1];
    if (details.kind === 'call') children = (children ?? 0) + details.count;
  }
  return { stepsDone, undos, children };
}
