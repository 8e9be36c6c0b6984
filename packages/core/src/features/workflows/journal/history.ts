import { sortBy } from 'es-toolkit';
import { defined } from '../../../base/errors.ts';
import type { Row } from '../../../model/row.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import { JournalEntry, keyOf } from './entry.ts';
import type { JournalEvent } from './events.ts';
import { isKind, isOfOnFailure, orderOf, readJournal, typeOf } from './events.ts';
import { reviewAfterRetry } from './retry-by-hand.ts';
import { olderEventsOf } from './state.ts';

export async function readHistory(access: StoreAccess, row: Row): Promise<History> {
  const history = new History(olderEventsOf(row));
  for (const event of await readJournal(access, row)) history.apply(event);
  return history;
}

/** What the events of a journal add up to. It does no I/O. */
export class History {
  /** Oldest first. */
  readonly events: JournalEvent[] = [];
  /** By `keyOf`, in the order in which they began. */
  readonly entries = new Map<string, JournalEntry>();
  /** The events that stand for a message that was taken from the inbox. */
  taken: JournalEvent<'received' | 'refused'>[] = [];
  rewinds = 0;
  stepsDone = 0;
  /** How many entries have an undo that has not been done. */
  undos = 0;
  /** How many children the calls have asked for. */
  children = 0;
  /** The order of the newest answer. */
  newestAnswer = -1;
  /** By the name of a step, the steps within it. */
  readonly #nested = new Map<string, Set<JournalEntry>>();

  /** The first `olderEvents` events are of format 1 or 2. */
  constructor(readonly olderEvents: number) {}

  /** The steps that are done and not undone, oldest first. */
  get doneSteps(): JournalEvent[] {
    return sortBy(
      [...this.entries.values()].flatMap(({ type, answer = [] }) => (type === 'step' ? answer : [])),
      ['index'],
    );
  }

  /** The entries that have an undo to do, newest first. */
  get owed(): JournalEntry[] {
    const owed = [...this.entries.values()].filter(({ owedAt }) => owedAt !== undefined);
    return sortBy(owed, ['owedAt']).reverse();
  }

  /** The entries of `run()`, without those of `onFailure`. */
  get entriesOfRun(): JournalEntry[] {
    return [...this.entries.values()].filter(({ name }) => !isOfOnFailure(name));
  }

  entryOf(event: JournalEvent): JournalEntry | undefined {
    return this.entries.get(keyOf(typeOf(event), event.name, event.details.number));
  }

  apply(event: JournalEvent): void {
    const { details } = event;
    this.events.push(event);
    if (details.kind === 'rewound') this.#rewind(details.to);
    else if (details.kind === 'retried by hand')
      reviewAfterRetry(this.entriesOfRun, this.events.at(-2)?.details.kind === 'rewound');
    else if (details.kind === 'waived') this.#waiveAll();
    else if (details.kind === 'forgotten') this.#forget(defined(this.events[details.index]));
    else this.#applyToEntry(event);
  }

  /** For `app.proceed`. The present code may ask for the entries in another order, or not at all. */
  #waiveAll(): void {
    for (const entry of this.entries.values()) {
      entry.isWaived = true;
      entry.unplace();
    }
  }

  #applyToEntry(event: JournalEvent): void {
    const { index, name, details } = event;
    const key = keyOf(typeOf(event), name, details.number);
    const entry =
      this.entries.get(key) ?? new JournalEntry(typeOf(event), name, index, index < this.olderEvents, this.rewinds);
    this.entries.set(key, entry);
    this.#count(entry, -1);
    entry.apply(event);
    this.#count(entry, 1);
    if (details.within !== undefined)
      this.#nested.set(details.within, (this.#nested.get(details.within) ?? new Set<JournalEntry>()).add(entry));
    if (entry.answer?.at(-1) === event || details.kind === 'threw')
      this.newestAnswer = Math.max(this.newestAnswer, orderOf(event));
    if (isKind(event, 'received') || isKind(event, 'refused')) this.taken.push(event);
    if (details.kind === 'undone' && entry.type === 'step') this.#undoWithin(name);
    if (details.kind === 'call') this.children += details.count;
    if (index < this.olderEvents) this.#applyAsInFormat2(event, entry);
  }

  /** The undo of a step takes back the steps within it too. */
  #undoWithin(outer: string): void {
    for (const entry of this.#nested.get(outer) ?? []) {
      this.#count(entry, -1);
      entry.markUndone();
      entry.errors = [];
    }
  }

  #count({ type, answer, owedAt }: JournalEntry, sign: 1 | -1): void {
    if (type === 'step' && answer) this.stepsDone += sign;
    if (owedAt !== undefined) this.undos += sign;
  }

  /** Takes out every entry that began with this event or later. The messages that those had taken are unread again. */
  #rewind(to: number): void {
    this.rewinds++;
    this.taken = this.taken.filter((event) => defined(this.entryOf(event)).index < to);
    for (const [key, entry] of this.entries) {
      if (entry.index < to) continue;
      this.#count(entry, -1);
      this.entries.delete(key);
      if (entry.within !== undefined) this.#nested.get(entry.within)?.delete(entry);
    }
  }

  #forget(event: JournalEvent): void {
    const entry = defined(this.entryOf(event));
    if (isKind(event, 'threw')) entry.errors = entry.errors.filter((error) => error !== event);
    else if (entry.opening === event) entry.opening = undefined;
    else entry.takeOutAnswer();
  }

  /** Format 2 noted no retry by hand. A step that it tried again after a later step was undone shows that its earlier errors had been taken out. */
  #applyAsInFormat2(event: JournalEvent, entry: JournalEntry): void {
    if (!isKind(event, 'step') && !isKind(event, 'threw')) return;
    const wasUndoneAfter = (error: JournalEvent): boolean =>
      this.events.slice(error.index).some((later) => isKind(later, 'undone') && this.#undid(later, error));
    entry.errors = entry.errors.filter((error) => !wasUndoneAfter(error));
  }

  #undid(undone: JournalEvent, error: JournalEvent): boolean {
    return this.events
      .slice(error.index, undone.index)
      .some((step) => isKind(step, 'step') && step.name === undone.name);
  }
}
