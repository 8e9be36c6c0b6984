import { inFreshContext } from '../base/async/fresh-context.ts';
import { invalid } from '../base/errors.ts';
import { checkChoice, checkKeys } from '../base/input/checks.ts';
import type { Logger } from '../base/logger.ts';
import { describeThrown } from '../base/values/thrown.ts';
import type { Ending } from '../model/endings.ts';
import { type OperationRecord, toRecord } from '../model/record.ts';
import type { Row } from '../model/row.ts';

const EVENTS = [
  'scheduled',
  'queued',
  'waiting',
  'started',
  'progress',
  'finished',
  'retrying',
  'postponed',
  'interrupted',
  'held',
  'cleanup',
  'failed',
  'canceled',
] as const;

export type EventName = (typeof EVENTS)[number];
export type Listener = (record: OperationRecord) => unknown;
type RowListener = (row: Row, event: EventName) => void;

export interface ListenerOptions {
  /** With false, the record may lack the errors and log lines of earlier attempts, which then need not be read. Default true. */
  history?: boolean;
}

/** Lifecycle events of this process. Each is emitted after the store has the change. */
export class Events {
  /** For each listener, whether it needs a record's whole history. */
  readonly #listeners = new Map<EventName, Map<Listener, boolean>>();
  #rowListeners: readonly RowListener[] = [];

  constructor(private readonly logger: Logger) {}

  get needHistory(): boolean {
    for (const listeners of this.#listeners.values()) for (const needs of listeners.values()) if (needs) return true;
    return false;
  }

  on(event: EventName, listener: Listener, options: ListenerOptions = {}): void {
    const name = checkChoice('The event', event, EVENTS);
    if (typeof listener !== 'function') throw invalid('The listener', listener, 'must be a function.');
    checkKeys('on()', options, ['history']);
    const { history = true } = options;
    if (typeof history !== 'boolean') throw invalid('history', history, 'must be true or false.');
    this.#listeners.set(name, new Map(this.#listeners.get(name)).set(listener, history));
  }

  off(event: EventName, listener: Listener): void {
    const listeners = this.#listeners.get(event);
    if (listeners?.delete(listener) && listeners.size === 0) this.#listeners.delete(event);
  }

  /** For the core's own use: hears of every event, without the cost of making a record. Returns a way to stop. */
  onAnyRow(listener: RowListener): () => void {
    this.#rowListeners = [...this.#rowListeners, listener];
    return () => {
      this.#rowListeners = this.#rowListeners.filter((other) => other !== listener);
    };
  }

  emit(event: EventName, row: Row): void {
    for (const listener of this.#rowListeners) listener(row, event);
    const listeners = this.#listeners.get(event);
    if (!listeners) return;
    const record = toRecord(row);
    const report = (error: unknown): void =>
      this.logger.error({ id: row.id, error: describeThrown(error) }, `A listener for '${event}' threw.`);
    for (const listener of listeners.keys()) {
      try {
        const returned = inFreshContext(() => listener(record));
        if (returned instanceof Promise) returned.catch(report);
      } catch (error) {
        report(error);
      }
    }
  }

  /** Emits the event for an ending. `row` is what the ending made of the operation. */
  ended(row: Row, { kind }: Ending): void {
    if (row.state !== 'scheduled' || row.features?.cleanup) this.entered(row);
    else this.emit(kind === 'threw' ? 'retrying' : kind === 'postponed' ? 'postponed' : 'interrupted', row);
  }

  /** Emits the event that has the name of the row's state, or `cleanup` if that is due. */
  entered(row: Row): void {
    if (row.state === 'scheduled' && row.features?.cleanup) this.emit('cleanup', row);
    else if (row.state !== 'running') this.emit(row.state, row);
  }
}
