import { NOW } from '../../base/time/when.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import type { JournalEvent } from './events.ts';
import type { Journal } from './journal.ts';

/**
 * A setback is an error or a timeout that the journal gives to every replay. That keeps a `run()` which has handled it on the
 * same way. If `run()` ends because of it, the setback is forgotten instead, or no retry could ever do better.
 */
export class Setbacks {
  /** Set when a step throws, until the user's code has got as far as it can with that. */
  hasFreshError = false;
  readonly #byError = new Map<unknown, Setback>();
  /** Those since the last wait. */
  #recent: Setback[] = [];

  constructor(
    private readonly run: RunHandle,
    private readonly journal: Journal,
  ) {}

  note(setback: Setback): void {
    if ('error' in setback) this.#byError.set(setback.error, setback);
    if (setback.kind !== 'bad message') this.#recent.push(setback);
  }

  /** Called before the answer of a wait is given. What `run()` did before that wait, it has dealt with. */
  beginWait(): void {
    this.#recent = [];
  }

  /**
   * `isAtOnce` says that `run()` threw straight after an answer, with nothing of its own awaited in between. Every replay
   * would then throw again, so the recent setbacks are taken to be the cause.
   */
  onThrown(thrown: unknown, isAtOnce: boolean): void {
    const { run } = this;
    const causes = new Set<unknown>();
    for (let error = thrown; error !== undefined && !causes.has(error); error = (error as Error | null)?.cause)
      causes.add(error);
    const escaped = [...causes].flatMap((error) => this.#byError.get(error) ?? []);
    for (const { kind, error, lostClass } of escaped) {
      // A retry would only meet the same failure of the child.
      if (kind === 'child') run.verdict ??= { kind: 'failed', error: describeThrown(thrown) };
      if (lostClass === undefined || error !== thrown) continue;
      run.logger.warn(
        `run() let a stored ${lostClass} through that it had caught before, so its step is done again. If run() tests it with instanceof, give the step { errors: [${lostClass}] }.`,
      );
      run.verdict ??= { kind: 'postponed', until: NOW };
    }
    const isFinal = run.verdict && run.verdict.kind !== 'threw' ? run.verdict.kind !== 'postponed' : run.isLastTry;
    const recent =
      isAtOnce && !this.hasFreshError ? this.#recent.filter(({ kind }) => kind !== 'timeout' || isFinal) : [];
    for (const { name, index } of (escaped.length > 0 ? escaped : recent).flatMap(({ events }) => events))
      run.holdEnding(this.journal.add({ name, details: { kind: 'forgotten', index } }));
  }
}

export interface Setback {
  readonly kind: 'step' | 'child' | 'bad message' | 'timeout';
  /** What `run()` was given to catch. */
  readonly error?: unknown;
  /** The name of the class that the error had at first, if it no longer has. */
  readonly lostClass?: string | undefined;
  /** The events that stand for it. */
  readonly events: readonly JournalEvent[];
}
