import { invalid } from './errors.ts';
import { checkChoice } from './input/checks.ts';
import type { Logger } from './logger.ts';
import { inFreshContext } from './running/fresh-context.ts';
import { type OperationRecord, toRecord } from './state/record.ts';
import type { Row } from './state/row.ts';
import type { Ending } from './state/transitions.ts';
import { describeThrown } from './values/thrown.ts';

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
  'failed',
  'canceled',
] as const;

export type EventName = (typeof EVENTS)[number];
export type Listener = (record: OperationRecord) => unknown;

/** Lifecycle events of this process. Each is emitted after the store has the change. */
export class Events {
  readonly #listeners = new Map<EventName, Set<Listener>>();
  /** Hears of every change, without the cost of a record. */
  onChange: ((row: Row) => void) | undefined;

  constructor(private readonly logger: Logger) {}

  on(event: EventName, listener: Listener): void {
    const name = checkChoice('The event', event, EVENTS);
    if (typeof listener !== 'function') throw invalid('The listener', listener, 'must be a function.');
    this.#listeners.set(name, new Set(this.#listeners.get(name)).add(listener));
  }

  off(event: EventName, listener: Listener): void {
    const listeners = this.#listeners.get(event);
    if (listeners?.delete(listener) && listeners.size === 0) this.#listeners.delete(event);
  }

  emit(event: EventName, row: Row): void {
    this.onChange?.(row);
    const listeners = this.#listeners.get(event);
    if (!listeners) return;
    const record = toRecord(row);
    const report = (error: unknown): void =>
      this.logger.error({ id: row.id, error: describeThrown(error) }, `A listener for '${event}' threw.`);
    for (const listener of listeners) {
      try {
        const returned = inFreshContext(() => listener(record));
        if (returned instanceof Promise) returned.catch(report);
      } catch (error) {
        report(error);
      }
    }
  }

  /** `row` is what the ending made of the operation. */
  ended(row: Row, { kind }: Ending): void {
    if (row.state !== 'scheduled') this.emit(row.state as EventName, row);
    else this.emit(kind === 'threw' ? 'retrying' : kind === 'postponed' ? 'postponed' : 'interrupted', row);
  }
}
