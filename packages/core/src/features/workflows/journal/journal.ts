import { Batcher } from '../../../base/async/batcher.ts';
import { Lazy } from '../../../base/async/lazy.ts';
import { defined, OperantError, show } from '../../../base/errors.ts';
import { BATCH_WRITES } from '../../../commit/batching.ts';
import { withRetries } from '../../../commit/retries.ts';
import { appendItems, readValues } from '../../../commit/value-list.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import type { Row } from '../../../model/row.ts';
import { touch, withFeatureState } from '../../../model/transitions.ts';
import type { JournalEvent, NewEvent } from './events.ts';
import { isKind, roundOf } from './events.ts';
import { History, readHistory } from './history.ts';
import type { WorkflowState } from './state.ts';
import { olderEventsOf, workflowStateOf } from './state.ts';

/** The events of one write have no more than about this many characters of values. */
const CHARACTERS_AT_ONCE = 1_000_000;

/** A change of the row that must be stored together with an event. */
export type RowChange = (row: Row) => Row;

interface Addition {
  readonly event: JournalEvent & NewEvent;
  readonly change: RowChange | undefined;
  /** The counts that the row keeps of its journal, with this event. */
  readonly stepsDone: number;
  readonly undos: number;
}

export interface Added {
  readonly event: JournalEvent;
  /** Rejects if the attempt has lost its claim. It need not be awaited. */
  readonly stored: Promise<void>;
}

/** An operation's journal, as one attempt reads it and adds to it. */
export class Journal {
  /** It has an event as soon as that is added. Only this attempt adds any, and a write that fails ends the attempt. */
  history: History;
  isLoaded: boolean;
  /** By the index of their event, long values that are at hand and have not been asked for yet. */
  readonly #values = new Map<number, string>();
  readonly #deferred: NewEvent[] = [];
  readonly #loading = new Lazy(() => this.#load());
  readonly #additions: Batcher<Addition, void>;

  constructor(private readonly run: RunHandle) {
    this.history = new History(olderEventsOf(run.row));
    this.isLoaded = !run.row.features?.steps;
    this.#additions = new Batcher({
      inFlight: 1,
      isEager: run.store.driver.isInMemory,
      weigh: ({ event }) => Math.max(event.value.length / CHARACTERS_AT_ONCE, 1 / BATCH_WRITES),
      send: (additions) => this.#write(additions),
    });
  }

  /** Must be awaited before anything else is called. */
  async load(): Promise<void> {
    if (!this.isLoaded) await this.#loading.get();
  }

  /** Events that are added together share a write, and keep their order. */
  add({ name, value = '', details }: NewEvent, change?: RowChange): Added {
    for (const deferred of this.#deferred.splice(0)) this.add(deferred);
    const { history } = this;
    const at = details.at ?? this.run.store.clock.now();
    const event = { index: history.events.length, name, value, details: { ...details, at } };
    history.apply(event);
    const stored = this.#additions.add({ event, change, stepsDone: history.stepsDone, undos: history.undos });
    stored.catch(() => {});
    return { event, stored };
  }

  /** For an event that matters only once another follows it. It is stored with that one. */
  addWithNext(event: NewEvent): void {
    this.#deferred.push(event);
  }

  /** The event's value, encoded. */
  async read(event: JournalEvent): Promise<string> {
    const known = typeof event.value === 'string' ? event.value : this.#values.get(event.index);
    this.#values.delete(event.index);
    return known ?? defined((await withRetries(this.run.retries, () => readValues(this.run.store, [event])))[0]);
  }

  /** It takes two calls, however long the journal is: one for the events, and one for the long values of its answers. */
  async #load(): Promise<void> {
    const { store, row, retries } = this.run;
    const history = await withRetries(retries, () => readHistory(store, row));
    const answers = [...history.entries.values()].flatMap(({ errors, answer = [] }) => [...errors, ...answer]);
    const long = answers.filter(({ value }) => typeof value !== 'string');
    for (const [offset, text] of (await withRetries(retries, () => readValues(store, long))).entries())
      this.#values.set(defined(long[offset]).index, text);
    this.history = history;
    await this.#noteWhatPeopleDid();
    this.isLoaded = true;
  }

  /** A person's call only marks the row, since only an attempt adds to the journal. */
  async #noteWhatPeopleDid(): Promise<void> {
    const { row, logger } = this.run;
    const { isRetried, isWaived, cleanup } = workflowStateOf(row);
    const note = (kind: 'retried by hand' | 'waived', cleared: WorkflowState): Promise<void> =>
      this.add({ name: '', details: { kind } }, (found) => withFeatureState(found, cleared)).stored;
    if (!cleanup && (isRetried || wasRetriedInFormat2(row, this.history.events))) {
      await note('retried by hand', { isRetried: undefined });
      const { name } =
        this.history.entriesOfRun.findLast((entry) => entry.errors.length > 0 || entry.failedChildren) ?? {};
      if (name !== undefined)
        logger.info(
          `The failure of ${show(name)} stands, because run() went on from it to work that was not undone. To do it again, use operant retry with --from.`,
        );
    }
    if (isWaived) await note('waived', { isWaived: undefined, diverged: undefined });
  }

  async #write(additions: Addition[]): Promise<undefined[]> {
    const events = additions.map(({ event }) => event);
    const { stepsDone, undos } = defined(additions.at(-1));
    let items: readonly JournalEvent[] = [];
    const written = await this.run.update((row, tried) => {
      // Only this attempt adds events, in one write at a time. So if the list has grown, the write applied and its reply was lost.
      if (tried && row.features?.steps?.length === tried.features?.steps?.length) return touch(row);
      const appended = appendItems(row.features?.steps, events);
      items = appended.items;
      const state: WorkflowState = {
        steps: appended.list,
        stepsDone,
        undos: undos || (row.features?.undos && 0),
        children: childrenAfter(row, events),
        olderEvents: row.policy.format ? undefined : this.history.olderEvents,
      };
      const next = additions.reduce((sofar, { change }) => change?.(sofar) ?? sofar, withFeatureState(row, state));
      return { row: next, writes: appended.writes };
    });
    if (!written) throw notStored(defined(events.at(-1)).name);
    // Long values are let go, so that an attempt with thousands of steps does not hold all their results.
    for (const [offset, { value }] of items.entries()) Object.assign(defined(events[offset]), { value });
    return [];
  }
}

export function notStored(name: string): OperantError {
  return new OperantError('INTERRUPTED', `${show(name)} was not stored, because its attempt is over.`);
}

function childrenAfter({ features }: Row, events: readonly JournalEvent[]): number | undefined {
  let count = features?.children;
  for (const event of events) if (isKind(event, 'call')) count = (count ?? 0) + event.details.count;
  return count;
}

/** Format 2 only counted the rounds. An operation has not gone on since a retry if it has stored nothing of its round, and no wait. */
function wasRetriedInFormat2(row: Row, events: readonly JournalEvent[]): boolean {
  const { olderEvents, wait } = workflowStateOf(row);
  if (row.policy.format || olderEvents !== undefined || wait || roundOf(row) === 0) return false;
  return !events.some(({ details }) => 'round' in details && details.round === roundOf(row));
}
