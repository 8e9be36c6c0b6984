import { pull } from 'es-toolkit';
import { Batcher } from '../../base/async/batcher.ts';
import { Lazy } from '../../base/async/lazy.ts';
import { defined, OperantError, show } from '../../base/errors.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import { withRetries } from '../../commit/retries.ts';
import { appendItems, readValues } from '../../commit/value-list.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import type { Row } from '../../model/row.ts';
import { NONE } from '../../model/row.ts';
import { touch, withFeatureState } from '../../model/transitions.ts';
import type { EventKind, JournalEvent, NewEvent } from './events.ts';
import { countsAfter, isKind, kindOf, readJournal, roundOf } from './events.ts';

/** The events of one write have no more than about this many characters of values. */
const CHARACTERS_AT_ONCE = 1_000_000;

interface Addition {
  readonly event: NewEvent;
  /** A change of the row that must be stored together with the event. */
  readonly change: ((row: Row) => Row) | undefined;
}

/** An operation's journal, as one attempt reads it and adds to it. */
export class Journal {
  /** Oldest first. */
  readonly events: JournalEvent[] = [];
  readonly #byKey = new Map<string, JournalEvent[]>();
  readonly #forgotten = new Map<string, JournalEvent>();
  #newestUndoneStep = -1;
  /** By the index of their event, long values that are at hand and have not been asked for yet. */
  readonly #values = new Map<number, string>();
  readonly #loaded = new Lazy(() => withRetries(this.run.retries, () => this.#readAll()));
  readonly #additions: Batcher<Addition, JournalEvent>;

  constructor(private readonly run: RunHandle) {
    this.#additions = new Batcher({
      inFlight: 1,
      isEager: run.store.driver.isInMemory,
      weigh: ({ event }) => Math.max((event.value?.length ?? 0) / CHARACTERS_AT_ONCE, 1 / BATCH_WRITES),
      send: (additions) => this.#write(additions),
    });
  }

  /** Must be awaited before anything else is called. */
  load(): Promise<void> {
    return this.#loaded.get();
  }

  /** Oldest first, and without those that were forgotten. */
  all<Kind extends EventKind>(kind: Kind, name: string, number?: number): readonly JournalEvent<Kind>[] {
    return (this.#byKey.get(keyOf(kind, name, number)) ?? NONE) as readonly JournalEvent<Kind>[];
  }

  last<Kind extends EventKind>(kind: Kind, name: string, number?: number): JournalEvent<Kind> | undefined {
    return this.all(kind, name, number).at(-1);
  }

  /** The last event of this kind that was forgotten. The way to an undo may lead through it. */
  lastForgotten<Kind extends EventKind>(kind: Kind, name: string, number?: number): JournalEvent<Kind> | undefined {
    return this.#forgotten.get(keyOf(kind, name, number)) as JournalEvent<Kind> | undefined;
  }

  /** Whether a step that followed this event was undone before the present round, so that what was done about the event no longer stands. */
  hasUndoAfter({ index }: Pick<JournalEvent, 'index'>): boolean {
    return this.#newestUndoneStep > index;
  }

  /** Whether a step that followed this event has an undo that has not been done. */
  owesUndoAfter({ index }: Pick<JournalEvent, 'index'>): boolean {
    const isOwed = (event: JournalEvent): boolean =>
      isKind(event, 'step') && !!event.details.hasUndo && event.index > (this.last('undone', event.name)?.index ?? -1);
    return this.events.slice(index).some(isOwed);
  }

  /** Events that are added together share a write, and keep their order. Rejects if the attempt has lost its claim. */
  add(event: NewEvent, change?: (row: Row) => Row): Promise<JournalEvent> {
    const details = { ...event.details, at: event.details.at ?? this.run.store.clock.now() };
    return this.#additions.add({ event: { ...event, details }, change });
  }

  /** The event's value, encoded. */
  async read(event: JournalEvent): Promise<string> {
    const known = typeof event.value === 'string' ? event.value : this.#values.get(event.index);
    this.#values.delete(event.index);
    return known ?? defined((await withRetries(this.run.retries, () => readValues(this.run.store, [event])))[0]);
  }

  /** It takes two calls, however long the journal is: one for the events, and one for their long values. */
  async #readAll(): Promise<void> {
    const { store, row } = this.run;
    const events = await readJournal(store, row);
    const long = events.filter((event) => typeof event.value !== 'string' && !isKind(event, 'children'));
    for (const [offset, text] of (await readValues(store, long)).entries())
      this.#values.set(defined(long[offset]).index, text);
    for (const event of events) this.#note(event);
  }

  async #write(additions: Addition[]): Promise<JournalEvent[]> {
    const events = additions.map(({ event }) => event);
    let added: JournalEvent[] = [];
    const written = await this.run.update((row, tried) => {
      // Only this attempt adds events, in one write at a time. So if the list has grown, the write applied and its reply was lost.
      if (tried && row.features?.steps?.length === tried.features?.steps?.length) return touch(row);
      const { list, writes, items } = appendItems(row.features?.steps, events);
      added = items;
      const next = withFeatureState(row, { ...countsAfter(row.features, events), steps: list });
      return { row: additions.reduce((sofar, { change }) => change?.(sofar) ?? sofar, next), writes };
    });
    if (!written) throw notStored(defined(events[0]).name);
    for (const [offset, event] of added.entries()) {
      this.#note(event);
      if (typeof event.value !== 'string' && isKind(event, 'step'))
        this.#values.set(event.index, defined(events[offset]?.value));
    }
    return added;
  }

  #note(event: JournalEvent): void {
    this.events.push(event);
    if (isKind(event, 'undone') && event.details.round < roundOf(this.run.row))
      this.#newestUndoneStep = Math.max(this.#newestUndoneStep, this.last('step', event.name)?.index ?? -1);
    const subject = isKind(event, 'forgotten') ? defined(this.events[event.details.index]) : event;
    const key = keyOf(kindOf(subject), subject.name, 'number' in subject.details ? subject.details.number : undefined);
    const list = this.#byKey.get(key) ?? defined(this.#byKey.set(key, []).get(key));
    if (subject === event) list.push(event);
    else {
      pull(list, [subject]);
      this.#forgotten.set(key, subject);
    }
  }
}

export function notStored(name: string): OperantError {
  return new OperantError('INTERRUPTED', `${show(name)} was not stored, because its attempt is over.`);
}

function keyOf(kind: EventKind, name: string, number: number | undefined): string {
  return `${kind}\t${number ?? ''}\t${name}`;
}
