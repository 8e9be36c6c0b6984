/** Rule 1, what `run()` has acted on stands: an error is stored once `run()` goes on from it, and every replay then gets it. */

import { remove } from 'es-toolkit';
import type { RunHandle } from '../../../execution/run-handle.ts';
import type { JournalEvent } from '../journal/events.ts';
import { roundOf } from '../journal/events.ts';
import type { Journal } from '../journal/journal.ts';
import type { Request } from './request.ts';
import type { Scope } from './scope.ts';

/** An error that `run()` has been given, and that is not in the journal. */
export interface FreshError {
  readonly request: Request;
  readonly error: unknown;
  /** Gives the text to store. */
  encode(): string;
  readonly startedAt: number;
  readonly at: number;
  /** How many events the journal had when it was thrown. */
  readonly before: number;
}

/** Why another try of `run()` would only meet an error again. */
export type Finality = 'stored' | 'tries spent' | 'erased';

/** The errors that one call of `run()` has been given. */
export class GivenErrors {
  readonly #fresh: FreshError[] = [];
  readonly #final = new Map<unknown, Finality>();
  /** By the key of an entry, the requests that have had its stored errors. */
  readonly #answered = new Map<string, Request[]>();

  constructor(
    private readonly run: RunHandle,
    private readonly journal: Journal,
  ) {}

  get hasFresh(): boolean {
    return this.#fresh.length > 0;
  }

  /** The stored error that answers this request, if one does. */
  takeStored(request: Request): JournalEvent<'threw'> | undefined {
    const event = request.entry?.errors[this.#answered.get(request.key)?.length ?? 0];
    if (event) this.#count(request);
    return event;
  }

  addFresh(fresh: FreshError): void {
    this.#fresh.push(fresh);
  }

  markFinal(error: unknown, finality: Finality): void {
    this.#final.set(error, finality);
  }

  /** For when `run()`, or the step that is `outer`, goes on. Gives a promise if there was anything to store. */
  store(outer: Scope | undefined): Promise<unknown> | undefined {
    if (this.#fresh.length === 0) return undefined;
    const seen = remove(this.#fresh, ({ request }) => request.outer === outer && request.promise.isAwaited);
    const writes = seen.map(({ request, error, encode, ...times }) => {
      const { type, name, number } = request;
      this.#count(request);
      this.markFinal(error, 'stored');
      const task = { of: type === 'step' ? undefined : type, number, within: outer?.step };
      const details = { kind: 'threw', ...task, ...times, round: roundOf(this.run.row) } as const;
      return this.journal.add({ name, value: encode(), details }).stored;
    });
    return writes.length > 0 ? Promise.all(writes) : undefined;
  }

  /** For a step that is tried again from its start. */
  resetWithin(scope: Scope): void {
    for (const [key, [first]] of this.#answered) if (first?.outer === scope) this.#answered.delete(key);
  }

  /** Set if what `run()` threw is a final error, or has one among its causes. */
  finalityOf(thrown: unknown): Finality | undefined {
    const seen = new Set<unknown>();
    for (let error = thrown; !seen.has(error); error = (error as Error | null | undefined)?.cause) {
      if (this.#final.has(error) && (error !== undefined || seen.size === 0)) return this.#final.get(error);
      seen.add(error);
    }
    return undefined;
  }

  #count(request: Request): void {
    this.#answered.get(request.key)?.push(request) ?? this.#answered.set(request.key, [request]);
  }
}
