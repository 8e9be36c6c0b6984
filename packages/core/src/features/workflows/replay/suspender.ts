import { clearTimeout, performance, setTimeout } from '../../../base/async/node-timers.ts';
import { timerDelay } from '../../../base/async/waiting.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import type { Ending } from '../../../model/endings.ts';
import type { GivenErrors } from './errors.ts';
import type { Request } from './request.ts';
import { titleOf } from './request.ts';
import { earliestEnd, GO_ON, waitingFor } from './suspend.ts';
import { resumeWithLongerDelay, suspendDelayOf } from './suspend-delay.ts';
import type { Divergence, Unmet } from './unmet.ts';
import type { UnsettledSteps } from './unsettled.ts';
import type { Waits } from './waits.ts';
import { CHECK_MS } from './waits.ts';

/** What the suspender needs of its replay. */
interface QuietReplay {
  readonly run: RunHandle;
  readonly waits: Waits;
  readonly unmet: Unmet;
  readonly errors: GivenErrors;
  readonly unsettled: UnsettledSteps;
  readonly blockedAt: Request | undefined;
  readonly isOver: boolean;
  wake(): void;
  leave(ending: Ending): void;
  diverge(divergence: Divergence): void;
  failTry(error: unknown): void;
}

/** Decides when a replay that has nothing to do ends its attempt: to wait, as diverged, or for a worker that stops. */
export class Suspender {
  /** The replay takes no turn until this has resolved. */
  settling: Promise<void> | undefined;
  #working = 0;
  /** When `run()` last asked for something, or got an answer. */
  #movedAt = performance.now();
  #isAfterAnswer = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly replay: QuietReplay) {}

  /** How much longer the replay must stay quiet before it is taken to have diverged. Code outside steps may still be at work. */
  get msBeforeDiverging(): number {
    const { row } = this.replay.run;
    return this.#movedAt + suspendDelayOf(row, !row.features?.diverged) - performance.now();
  }

  onRequest(): void {
    this.#movedAt = performance.now();
  }

  onAnswer(): void {
    [this.#movedAt, this.#isAfterAnswer] = [performance.now(), true];
  }

  onAwaited(): void {
    this.#isAfterAnswer = false;
  }

  onLateCode(): void {
    void resumeWithLongerDelay(this.replay.run, performance.now() - this.#movedAt);
  }

  track<T>(work: Promise<T>): Promise<T> {
    const done = (): void => {
      this.#working--;
      this.replay.wake();
    };
    this.#working++;
    work.then(done, done);
    return work;
  }

  stopTimer(): void {
    clearTimeout(this.#timer);
  }

  /** Ends the attempt if it can get no further, and otherwise sets a timer to look at the waits again. */
  onQuiet(): void {
    const { replay } = this;
    const { run, blockedAt: blocked } = replay;
    const { wanted } = replay.waits;
    if (wanted.length === 0 && !blocked) return;
    const parts = wanted.map((waiter) => waiter.describe());
    const isRedoing = wanted.some(({ request }) => request.entry?.formerAnswer);
    const divergence =
      blocked && !blocked.entry && !isRedoing && replay.unmet.divergence(`asks for ${titleOf(blocked)}`);
    const isHandedOver = !!blocked && !divergence && run.isStopping;
    const mayEnd =
      this.#working === 0 && (divergence || isHandedOver || wanted.some(({ request }) => request.promise.isAwaited));
    const suspendIn = this.#movedAt + suspendDelayOf(run.row, this.#isAfterAnswer) - performance.now();
    const left = !mayEnd ? Infinity : divergence ? this.msBeforeDiverging : isHandedOver ? 0 : suspendIn;

    if (left > 0) {
      const untilNext = (earliestEnd(parts) ?? Infinity) - run.store.clock.now();
      const pause = timerDelay(Math.min(left, CHECK_MS, Math.max(untilNext, 1)));
      const wake = (): void => replay.wake();
      const readsRow = parts.some(({ message }) => message !== undefined);
      if (mayEnd) run.excusedMs += pause;
      this.#timer = setTimeout(() => (readsRow && !replay.isOver ? run.refresh().then(wake, wake) : wake()), pause);
      return;
    }
    const last = replay.errors.store(undefined) ?? (divergence || isHandedOver ? undefined : this.#settleOnce());
    if (last) void this.track(last);
    else if (divergence) replay.diverge(divergence);
    else replay.leave(isHandedOver ? GO_ON : waitingFor(run, parts));
  }

  /** A suspension may outlast the idempotency keys of the unsettled steps. If the other side is still down, they are left to the next attempt. */
  #settleOnce(): Promise<void> | undefined {
    const { replay } = this;
    if (this.settling || replay.unsettled.isEmpty) return undefined;
    this.settling = replay.unsettled.undoAll().catch((error: unknown) => replay.run.verdict && replay.failTry(error));
    return this.settling;
  }
}
