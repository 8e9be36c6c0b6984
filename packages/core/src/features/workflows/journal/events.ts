import type { Item, NewItem } from '../../../commit/value-list.ts';
import { readItems } from '../../../commit/value-list.ts';
import type { Row } from '../../../model/row.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';

/** The methods of `Operation` that the journal keeps a record of. `callMany` counts as a call. */
export type TaskType = 'step' | 'sleep' | 'receive' | 'call' | 'patch';

/** How a message was sent. An `inherited` one was sent with `start`, to an earlier holder of the key. */
export type MessageKind = 'plain' | 'start' | 'inherited';

interface CommonDetails {
  readonly at?: number;
  /** The type of the task, where the kind of the event does not tell. Default: a step. */
  readonly of?: TaskType;
  /** For a receive: counts the calls of `receive` with this name. */
  readonly number?: number;
  /** For a step within others, the name of the outermost. A replay that has the outer result does not ask for it. */
  readonly within?: string;
  /** The order of the last answer that `run()` had when it asked for the task. Left out if no answer was stored since. */
  readonly follows?: number;
}

/** What an operation's journal can hold. An event has the name that `run()` gave. The kinds and their members are part of the stored format. */
export type EventDetails = CommonDetails &
  (
    | /** The value is the step's result. The steps of format 1 have no details at all. */
    { readonly kind?: 'step'; readonly startedAt?: number; readonly hasUndo?: true }
    /** A step with an undo is about to be tried. */
    | { readonly kind: 'begun' }
    /** A try of a step threw. With `retryAt` or `isLast`, the step has tries of its own, and the value is the error. */
    | {
        readonly kind: 'failed';
        readonly startedAt: number;
        /** Set if the work may have taken effect all the same, as after a timeout. */
        readonly isUnknown?: true;
        readonly retryAt?: number;
        readonly isLast?: true;
      }
    /** `run()` has acted on an error, which is the value. It is stored late, and belongs `before` the event with that index. */
    | { readonly kind: 'threw'; readonly startedAt: number; readonly round: number; readonly before: number }
    /** Only in format 2: the event with this index is not given to the next attempt. */
    | { readonly kind: 'forgotten'; readonly index: number }
    | { readonly kind: 'undone'; readonly startedAt: number; readonly round: number }
    /** The value is the text of the last error. */
    | { readonly kind: 'undo given up'; readonly round: number }
    | { readonly kind: 'sleep'; readonly until: number }
    | { readonly kind: 'woke'; readonly wonRace?: true }
    | { readonly kind: 'receive'; readonly until?: number }
    /** A message was taken from the inbox. The value is the message's. One that is `refused` did not fit its schema. */
    | { readonly kind: 'received' | 'refused'; readonly message?: MessageKind; readonly isEmpty?: true }
    | { readonly kind: 'timed out' }
    /** The positions of the children come from `series`, so storing them again after a crash makes none twice. */
    | {
        readonly kind: 'call';
        readonly class: string;
        readonly count: number;
        readonly series: string;
        readonly round: number;
        readonly digest?: string;
        readonly hasUndo?: true;
      }
    /** The value is a JSON list of the references, or the outcomes, of the children from the index `from` on. */
    | {
        readonly kind: 'children' | 'outcomes';
        readonly from: number;
        readonly count: number;
        /** How many of all the call's children did not finish. Format 2 lacks it. */
        readonly failures?: number;
      }
    /** The children that had failed were retried, so earlier outcomes no longer hold. */
    | { readonly kind: 'retried'; readonly round: number }
    /** The children of a call were canceled, and none has left anything to undo. */
    | { readonly kind: 'closed' }
    | { readonly kind: 'patch'; readonly isOn: boolean }
    /** The code has asked for a task that a person had waived, so later code must ask for it again. */
    | { readonly kind: 'matched'; readonly class?: string; readonly digest?: string }
    /** These three are a person's, and are about the whole journal. `history.ts` says what each does. */
    | { readonly kind: 'retried by hand' | 'waived' }
    | { readonly kind: 'rewound'; readonly to: number }
  );

export type EventKind = NonNullable<EventDetails['kind']>;

type OfKind<Details, Kind> = Details extends { readonly kind?: infer Own }
  ? Kind extends Own
    ? Details
    : never
  : never;

export type JournalEvent<Kind extends EventKind = EventKind> = Item<OfKind<EventDetails, Kind>>;
export type NewEvent = NewItem<EventDetails>;

export function isKind<Kind extends EventKind>(event: JournalEvent, kind: Kind): event is JournalEvent<Kind> {
  return (event.details.kind ?? 'step') === kind;
}

const TYPES: Partial<Record<EventKind, TaskType>> = {
  sleep: 'sleep',
  woke: 'sleep',
  receive: 'receive',
  received: 'receive',
  refused: 'receive',
  'timed out': 'receive',
  call: 'call',
  children: 'call',
  outcomes: 'call',
  retried: 'call',
  closed: 'call',
  patch: 'patch',
};

export function typeOf({ details }: Pick<JournalEvent, 'details'>): TaskType {
  return details.of ?? TYPES[details.kind ?? 'step'] ?? 'step';
}

/** Where an event belongs among the others. A replay gives answers in this order. */
export function orderOf({ index, details }: JournalEvent): number {
  return details.kind === 'threw' ? details.before - 0.5 : index;
}

export function readJournal(access: StoreAccess, { features }: Row): Promise<JournalEvent[]> {
  return readItems<EventDetails>(access, features?.steps);
}

export function roundOf({ features }: Row): number {
  return features?.round ?? 0;
}

/** Each final failure has the steps of `onFailure` done anew, so their names in the journal begin with this. */
export function prefixOfOnFailure(row: Row): string {
  return `onFailure ${roundOf(row) + 1}: `;
}

export function isOfOnFailure(name: string): boolean {
  return /^onFailure \d+: /.test(name);
}
