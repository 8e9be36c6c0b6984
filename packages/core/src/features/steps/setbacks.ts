import { OperantError, show } from '../../base/errors.ts';
import { NOW } from '../../base/time/when.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import type { JournalEvent } from './events.ts';
import { isKind, kindOf, roundOf } from './events.ts';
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
    private readonly hasReached: (event: JournalEvent) => boolean,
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
    const causing = escaped.length === 0 && isAtOnce && !this.hasFreshError ? this.#recent : escaped;
    const diverged = causing.find((setback) => this.#isDivergence(setback));
    if (diverged) {
      run.verdict ??= { kind: 'threw', error: describeThrown(divergenceError(diverged, thrown)) };
      return;
    }
    for (const setback of escaped) {
      const { kind, error, lostClass } = setback;
      // A retry would only meet the same failure of the child, or the same stored error.
      if (kind === 'child' || this.#mustStand(setback))
        run.verdict ??= { kind: 'failed', error: describeThrown(thrown) };
      else if (lostClass !== undefined && error === thrown) {
        run.logger.warn(
          `run() let a stored ${lostClass} through that it had caught before, so its step is done again. ${adviceOn(lostClass)}`,
        );
        run.verdict ??= { kind: 'postponed', until: NOW };
      }
    }
    const isFinal = run.verdict && run.verdict.kind !== 'threw' ? run.verdict.kind !== 'postponed' : run.isLastTry;
    const forgotten = causing.filter((setback) => !this.#mustStand(setback) && (setback.kind !== 'timeout' || isFinal));
    for (const { name, index } of forgotten.flatMap(({ events }) => events))
      run.holdEnding(this.journal.add({ name, details: { kind: 'forgotten', index } }));
  }

  /** The way to an undo leads through it, so the step may be done again only once that undo has been. */
  #mustStand({ kind, events: [event] }: Setback): boolean {
    return kind === 'step' && !!event && this.journal.owesUndoAfter(event);
  }

  /**
   * Whether an earlier attempt caught this error and went on to a wait that this one has not come to. Doing the step again
   * would then take both ways. A retry by hand is the user's word that it should.
   */
  #isDivergence({ kind, events: [event] }: Setback): boolean {
    if (kind !== 'step' || !event || !isKind(event, 'threw') || event.details.round < roundOf(this.run.row))
      return false;
    const wait = this.journal.events
      .slice(event.details.before)
      .findLast((later) => ['sleep', 'receive', 'call'].includes(kindOf(later)));
    return !!wait && !this.hasReached(wait);
  }
}

function adviceOn(lostClass: string | undefined): string {
  return lostClass === undefined
    ? 'A stored error has only its name, message, cause and plain fields, so test those.'
    : `If run() tests it with instanceof, give the step { errors: [${lostClass}] }.`;
}

function divergenceError({ events, lostClass }: Setback, cause: unknown): OperantError {
  const message = `run() threw after the stored error of the step ${show(events[0]?.name)}, although it had caught that before and gone on. The step is not done again, since both ways would be taken. ${adviceOn(lostClass)} Mend that before a retry by hand, which would do the step again.`;
  return new OperantError('INVALID_CLASS', message, { cause });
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
