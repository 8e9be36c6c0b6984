import { minBy, sortBy, uniq } from 'es-toolkit';
import type { Eventual } from '../../base/async/eventual.ts';
import { allOf } from '../../base/async/eventual.ts';
import { clearTimeout, performance, setTimeout } from '../../base/async/node-timers.ts';
import { timerDelay } from '../../base/async/waiting.ts';
import { defined, OperantError } from '../../base/errors.ts';
import { NOW } from '../../base/time/when.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import type { ChildWait, Wait } from '../../model/feature-state.ts';
import type { Row } from '../../model/row.ts';
import type { Answer, Replay, Steps } from '../steps/index.ts';
import { Awaitable, AwaitTracker } from './awaitable.ts';
import { lingerMs, resumeToLinger } from './linger.ts';

/** While steps are under way beside a wait, the run looks this often whether the wait is over. */
export const CHECK_MS = 250;
const SUBJECTS_SHOWN = 3;

/** A wait that is not known to be over. */
export interface Waiter {
  /** `isOpen` tells which of the run's waiters are still awaited. */
  check(now: number, isOpen: (waiter: Waiter) => boolean): Eventual<Ready | undefined>;
  describe(): WaitPart;
}

/** A wait that is over. */
export interface Ready {
  /** When it came to be over, by which waits that are found over together are put in order. */
  readonly at: number;
  /** Set if ending it may change what the other waits find. */
  readonly isAlone?: boolean;
  /** Stores its answer. With undefined, it turns out not to be over. */
  end(): Promise<Answer | undefined>;
}

/** What one wait adds to the row of a suspended operation. */
export interface WaitPart {
  /** Goes on from "Waiting for". */
  readonly subject: string;
  readonly until?: number | undefined;
  readonly message?: string;
  readonly children?: ChildWait;
}

interface OpenWait {
  readonly waiter: Waiter;
  readonly promise: Awaitable<unknown>;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** The waits of one call of `run()`. It ends those that are over, and suspends the run when nothing else is left to do. */
export class Waits {
  readonly #open = new Set<OpenWait>();
  /** How many answers had been given when a wait was last awaited. */
  #answersAtLastAwait = 0;
  readonly #tracker = new AwaitTracker(() => this.#onAwaited());
  /** The waits that a replay for undos has no answer to. */
  readonly #unanswered: Awaitable<unknown>[] = [];
  /** How many waits are being begun. One of them may have a better claim to a message than those that are open. */
  #opening = 0;
  #quietSince = 0;
  #isReviewing = false;
  #mustReview = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    readonly replay: Replay,
    private readonly steps: Steps,
  ) {
    replay.idleListeners.push(() => {
      this.#quietSince = performance.now();
      replay.isStuck ||= this.#unanswered.some(({ isAwaited, hasLost }) => isAwaited && !hasLost);
      void this.#review(false);
    });
    replay.lateListeners.push(() => void resumeToLinger(replay.run, performance.now() - this.#quietSince));
  }

  /** `begin` gives the answer if the journal has one, and otherwise a waiter. With neither, the call is never answered. */
  wait(method: string, begin: () => Promise<Answer | Waiter | undefined>): Promise<unknown> {
    const { replay } = this;
    const isInStep = this.steps.isInStep;
    const open = async (): Promise<{ answer: Eventual<Answer | undefined> }> => {
      if (isInStep) {
        const message = `${method}() is called within a step, which cannot be suspended. Call it between two steps.`;
        replay.run.fail(new OperantError('INVALID_CLASS', message));
      }
      this.#opening++;
      const waiter = await begin().finally(() => this.#opening--);
      if (!waiter) this.#unanswered.push(promise);
      if (!waiter || 'index' in waiter) return { answer: waiter };
      return { answer: new Promise((resolve, reject) => this.#open.add({ waiter, promise, resolve, reject })) };
    };
    const give = (answer: Answer | undefined): Promise<unknown> => {
      const result = (): unknown => {
        replay.setbacks.beginWait();
        return answer?.result();
      };
      return replay.give(answer && { index: answer.index, result });
    };
    const promise = Awaitable.following(
      replay.work(open).then(async ({ answer }) => give(await answer)),
      this.#tracker,
    );
    return promise;
  }

  #onAwaited(): void {
    this.#answersAtLastAwait = this.replay.answers;
    if (!this.replay.isSuspended) this.replay.wake();
  }

  /** Without those that have lost a race. */
  get #wanted(): OpenWait[] {
    return [...this.#open].filter(({ promise }) => !promise.hasLost);
  }

  /** One review is under way at a time. `readsRow` looks for new messages first. */
  async #review(readsRow: boolean): Promise<void> {
    this.#mustReview = true;
    if (this.#isReviewing || this.#open.size === 0) return;
    this.#isReviewing = true;
    clearTimeout(this.#timer);
    try {
      if (readsRow && !this.replay.isOver) await this.replay.run.refresh();
      while (this.#mustReview && !this.replay.isOver && !this.replay.isGiving && this.#opening === 0) {
        this.#mustReview = false;
        const { row } = this.replay.run;
        if (!(await this.#endWhatIsOver())) await this.#suspendIfQuiet(row);
      }
    } catch (error) {
      for (const wait of this.#open) wait.reject(error);
      this.#open.clear();
    }
    this.#isReviewing = false;
  }

  /** Resolves to whether any wait was found over. */
  async #endWhatIsOver(): Promise<boolean> {
    const { run } = this.replay;
    const now = Math.max(run.store.clock.now(), run.row.startedAt ?? 0);
    const open = this.#wanted;
    const waiters = new Set(open.map(({ waiter }) => waiter));
    const found = await allOf(open.map(({ waiter }) => waiter.check(now, (other) => waiters.has(other))));
    const over = sortBy(
      found.flatMap((ready, index) => (ready ? [{ ready, wait: defined(open[index]) }] : [])),
      [({ ready }) => ready.at],
    );
    // If the user's code has moved meanwhile, another review follows.
    if (over.length === 0 || this.replay.isOver || this.#opening > 0 || open.some(({ promise }) => promise.hasLost))
      return over.length > 0;
    const alone = over.findIndex(({ ready }) => ready.isAlone);
    const end = async ({ ready, wait }: (typeof over)[number]): Promise<void> => {
      const answer = await ready.end();
      if (answer && this.#open.delete(wait)) wait.resolve(answer);
    };
    await this.replay.work(() => Promise.all(over.slice(0, alone < 0 ? undefined : Math.max(alone, 1)).map(end)));
    return true;
  }

  /** `checked` is the row as it was before the waits were checked. A write since then may have brought news of a message. */
  async #suspendIfQuiet(checked: Row): Promise<void> {
    const { replay, steps } = this;
    const open = this.#wanted;
    this.#mustReview ||= checked.features?.inbox?.length !== replay.run.row.features?.inbox?.length;
    if (open.length === 0 || replay.isOver || replay.isGiving || this.#mustReview) return;
    const parts = open.map(({ waiter }) => waiter.describe());
    const mayBeQuiet = !replay.isWorking && open.some(({ promise }) => promise.isAwaited);
    const linger = lingerMs(replay.run.row, replay.answers > this.#answersAtLastAwait);
    const left = mayBeQuiet ? this.#quietSince + linger - performance.now() : Infinity;
    if (left > 0) {
      const untilNext = (earliestEnd(parts) ?? Infinity) - replay.run.store.clock.now();
      const readsRow = parts.some(({ message }) => message !== undefined);
      const pause = timerDelay(Math.min(left, CHECK_MS, Math.max(untilNext, 1)));
      if (mayBeQuiet) replay.run.excusedMs += pause;
      this.#timer = setTimeout(() => this.#review(readsRow), pause);
    } else if (steps.hasUnstoredErrors) await replay.work(() => steps.storeErrors());
    else suspend(replay.run, parts);
  }
}

/** Ends the attempt, and has the operation wait until one of these is over. */
export function suspend(run: RunHandle, parts: readonly WaitPart[]): void {
  const names = uniq(parts.flatMap(({ message }) => message ?? []));
  const children = parts.flatMap((part) => part.children ?? []);
  const wait: Wait = {
    since: run.store.clock.now(),
    until: earliestEnd(parts),
    messages: names.length > 0 ? { names, seen: run.row.features?.inbox?.length ?? 0 } : undefined,
    children: children.length > 0 ? children : undefined,
  };
  const subjects = uniq(parts.map(({ subject }) => subject));
  const more = subjects.length > SUBJECTS_SHOWN ? `, and for ${subjects.length - SUBJECTS_SHOWN} more` : '';
  const reason = `Waiting for ${subjects.slice(0, SUBJECTS_SHOWN).join(', and for ')}${more}.`;
  run.suspend({ kind: 'postponed', until: NOW, reason, wait });
}

function earliestEnd(parts: readonly WaitPart[]): number | undefined {
  return minBy(parts, ({ until = Infinity }) => until)?.until;
}
