import type { Eventual } from '../base/async/eventual.ts';
import { andThen } from '../base/async/eventual.ts';
import { performance } from '../base/async/node-timers.ts';
import { defined } from '../base/errors.ts';
import type { Definition } from '../definition/definition.ts';
import { type OperationSource, runBatch, runOperations } from '../execution/pipeline.ts';
import type { Run } from '../execution/run.ts';
import { TICK_MS } from '../execution/runner.ts';
import type { HeldJob } from '../jobs/held-job.ts';
import { goesFirst, holdsTurn, mayShareBatch } from '../model/groups.ts';
import type { BatchRule } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { annotate, isQueuedIn } from '../model/transitions.ts';
import { updateRow } from '../ports/writes.ts';
import type { WorkerContext } from './context.ts';
import { reasonToWait } from './crash-isolation.ts';
import { LONG_RUN_MS, pieceSize, shouldGiveBack } from './give-back.ts';
import { HeldPermit } from './held-permit.ts';
import { withFreeThread } from './thread-wait.ts';

/**
 * Runs the operations of one job, one after another, and gives back the rest of the job when holding it would delay them.
 *
 * Under a permit, an operation starts only once the one before it has ended. A job can come twice, so a slot that cannot be sure of
 * that, because it loses a claim or finds an earlier operation running, returns the rest of that permit to the group's lane.
 */
export class Slot implements OperationSource {
  readonly #takenAt = performance.now();
  /** The latest run that was claimed. */
  #run: Run | undefined;
  /** Resolves when the latest ending is stored. */
  #recorded: Promise<unknown> | undefined;
  /** Set if the latest run was aborted. It resolves when that run really ends. */
  #overrun: Promise<unknown> | undefined;
  /** When the latest run ended, or else when the job was taken. */
  #idleSince = this.#takenAt;
  /** How many ticks have found the latest run still going. */
  #ticks = 0;
  #givingBack: Promise<void> | undefined;
  /** Set from the first claim under a permit until the slot has left that permit. */
  #permit: HeldPermit | undefined;

  constructor(
    private readonly worker: WorkerContext,
    private readonly held: HeldJob,
  ) {}

  get left(): number {
    return this.held.left;
  }

  async work(): Promise<void> {
    const { held, worker } = this;
    worker.slots.add(this, held.job);
    try {
      const { registry, threads } = worker.runner.context;
      const definition = registry.find(held.job.name);
      if (!definition) await this.#leaveToOtherWorker();
      else if (definition.threadFile && threads)
        await withFreeThread(worker, held, threads, () => this.#runAll(definition));
      else await this.#runAll(definition);
      this.#giveBack(0);
      this.#leavePermit();
      // Taking the next job before the rest of this one is at the front of the queue would break the order.
      await Promise.all([this.#lastRecorded(), this.#givingBack]);
    } finally {
      worker.slots.delete(this);
    }
  }

  /** Gives back the job only during a run. While a claim is unanswered, the job's entry must go on listing that operation. */
  onTick(now: number): void {
    if (!this.#run?.isRunning) return;
    // In a busy process every run looks long by the clock, and splitting jobs would make it busier. So the time is capped by the
    // ticks of the runner's timer, which lag as the event loop does.
    const runningFor = Math.min(now - this.#run.beganAt, ++this.#ticks * TICK_MS);
    if (this.#mustGiveBack(now, runningFor)) this.#giveBack(runningFor);
  }

  next(): Eventual<Row | undefined> {
    const { held, worker } = this;
    const overrun = this.#overrun;
    this.#overrun = undefined;
    if (overrun) return worker.waitForAborted(overrun).then(() => this.next());
    for (;;) {
      if (this.#permit && held.isWithinPermit) {
        const run = defined(this.#run);
        if (!worker.runner.runs.has(run)) {
          if (!letsNextStart(run)) this.#returnToLane();
        } else if (!run.finishesAtOnce) return defined(this.#lastRecorded()).then(() => this.next());
      }
      if (!held.isWithinPermit) this.#leavePermit();
      if (held.left === 0 || this.#mustGiveBack(this.#idleSince, 0)) return undefined;

      const row = held.current();
      if (row === undefined) return held.readAhead().then(() => this.next());
      if (row && held.job.permits && worker.runner.context.limiter.isPausing(row)) {
        this.#returnToLane();
        continue;
      }
      if (row && isQueuedIn(row, held.job.origin)) {
        if (!worker.runner.context.registry.classFor(row.policy))
          return this.#leaveToOtherWorker().then(() => undefined);
        worker.countStarts(1);
        return worker.isolation.tryEnter(row.crashes) ? row : this.#waitForIsolation(row);
      }
      if (this.#permit) this.#permit.isWhole = false;
      if (held.job.permits && goesFirst(row)) this.#returnToLane();
      else held.advance();
    }
  }

  onClaimed(run: Run, queued: Row): Promise<unknown> | undefined {
    const { held, worker } = this;
    const permitBefore = this.#permit;
    if (held.job.permits) this.#permit ??= new HeldPermit(worker.runner.context.limiter, queued, !held.isWithinPermit);
    held.advance();
    // Something changed the row's feature state after it was read. That has most likely happened to the rows behind it
    // too, and each of their claims would lose once. The claim itself clears `expires`, so that change says nothing.
    if (run.row.features !== queued.features && !queued.features?.expires) held.dropReadAhead();
    if (!held.isWithinPermit) this.#permit?.lastHasStarted();
    const previous = this.#run;
    this.#run = run;
    this.#ticks = 0;
    // The previous ending is stored first. Otherwise a crash in this run would have that operation run again.
    const stored = previous && worker.runner.runs.has(previous) ? this.#lastRecorded() : undefined;
    if (!permitBefore) return stored;
    return andThen(stored, () => {
      run.isCalledOff = !letsNextStart(defined(previous));
      permitBefore.isWhole &&= !run.isCalledOff;
    }) as Promise<void> | undefined;
  }

  onNotClaimed(queued: Row, lockError: unknown): void {
    const { held, worker } = this;
    worker.countStarts(-1);
    if (held.job.permits) this.#returnToLane(queued);
    else {
      if (lockError) held.retryLater(queued.id);
      held.advance();
    }
  }

  onPerformed(run: Run, recorded: Promise<unknown>): void {
    this.#recorded = recorded;
    this.#idleSince = run.beganAt > 0 ? run.beganAt + run.runMs : performance.now();
    const { policy } = run.row;
    const stopsGroup = !!policy.limit?.order && run.ending?.kind !== 'finished';
    if (run.beganAt > 0) this.worker.runTimes.note(policy.name, run.runMs, stopsGroup);
    this.#overrun = run.overrun;
    if (run.overrun) this.#giveBack(run.runMs);
  }

  onClosed(run: Run): void {
    this.worker.isolation.leave(run.crashesBefore);
  }

  #runAll(definition: Definition): Promise<void> {
    const { batch } = definition.policy;
    return batch ? this.#workOnBatches(definition, batch) : runOperations(this.worker.runner, definition, this);
  }

  /** A job has one batch, unless it was packed before a deploy changed the class. Its batches then follow each other, since they may share a permit. */
  async #workOnBatches(definition: Definition, rule: BatchRule): Promise<void> {
    const { held, worker } = this;
    const { runner, isolation } = worker;
    const { limiter } = runner.context;
    const hasPermits = !!held.job.permits;
    while (held.left > 0) {
      const count = Math.min(rule.size, held.leftInPermit || held.left);
      const { rows, mustWait } = await held.peek(count);
      if (mustWait) {
        this.#returnToLane();
        continue;
      }
      if (!worker.mayStart(held.job.queue)) return this.#release();
      if (!rows.every(({ policy }) => runner.context.registry.classFor(policy))) return this.#leaveToOtherWorker();
      if (rows.length > 0 && !mayShareBatch(rows, rule)) return runOperations(runner, definition, this);
      const crashes = rows.reduce((most, row) => Math.max(most, row.crashes), 0);
      const delay = isolation.tryEnter(crashes) ? undefined : await isolation.enter(crashes, worker.signal);
      if (delay !== undefined) return this.#release(held.left, delay);
      worker.countStarts(rows.length);

      const checkPermit = (): unknown => hasPermits && rows[0] && limiter.check(rows[0]);
      const onClaimed = (locked: readonly Row[], isWhole: boolean): void => {
        if (hasPermits && !isWhole) this.#returnToLane();
        else {
          for (const { id } of locked) held.retryLater(id);
          held.advance(count);
        }
        if (rows[0] && limiter.countsStarts(rows[0])) checkPermit();
        if (held.left === 0) this.#givingBack = held.release();
      };
      const { claimed, overrun } = await runBatch(runner, definition, rows, hasPermits, onClaimed).finally(() =>
        isolation.leave(crashes),
      );
      checkPermit();
      worker.countStarts(claimed - rows.length);
      if (overrun) await worker.waitForAborted(overrun);
    }
  }

  /** Gives up what is left under the present permit. `queued` is one of those operations, if the caller has it. */
  #returnToLane(queued?: Row): void {
    const { runner } = this.worker;
    if (this.#permit) this.#permit.isWhole = false;
    const check = (returned: Row | undefined = queued): unknown => returned && runner.context.limiter.check(returned);
    void runner.work.add(this.held.returnToLane().then(check));
  }

  #leavePermit(): void {
    const [permit, run] = [this.#permit, this.#run];
    if (!permit) return;
    this.#permit = undefined;
    const giveUp = (): void => {
      permit.isWhole &&= !!run?.isRecorded;
      permit.giveUp();
    };
    void this.#recorded?.then(giveUp, giveUp);
  }

  #release(size?: number, delay?: number): Promise<void> {
    if (this.held.isWithinPermit) this.#returnToLane();
    return this.held.release(size, delay);
  }

  /** The pipeline reports an ending that could not be stored. */
  #lastRecorded(): Promise<unknown> | undefined {
    return this.#recorded?.catch(() => {});
  }

  /** Resolves to the row once it may run, or to undefined if the job was given back to be tried later. */
  async #waitForIsolation(row: Row): Promise<Row | undefined> {
    const { held, worker } = this;
    const delay = await worker.isolation.enter(row.crashes, worker.signal);
    if (delay === undefined) return row;
    worker.countStarts(-1);
    if (delay > 0) await this.#explain([row], { reason: reasonToWait(row.crashes), reasonCode: null });
    this.#givingBack = this.#release(held.left, delay);
    return undefined;
  }

  #mustGiveBack(now: number, runningFor: number): boolean {
    const { held, worker } = this;
    if (!worker.mayStart(held.job.queue)) return true;
    const heldFor = now - this.#takenAt;
    if (!this.#run || heldFor <= LONG_RUN_MS) return false;
    const { turnover, fairShare } = worker.slots;
    const must = shouldGiveBack({
      heldFor,
      runningFor,
      meanRunMs: worker.runTimes.of(held.job.name),
      left: held.left,
      idleSlots: worker.idleSlots(held.job.queue),
      fairShare,
      othersMadeRoom: turnover.othersMadeRoom(held.job, now),
    });
    if (must && runningFor === 0) turnover.madeRoom(now);
    return must;
  }

  #giveBack(runningFor: number): void {
    const { held, worker } = this;
    if (held.isWithinPermit) this.#returnToLane();
    const { left, job } = held;
    if (left === 0) return void worker.runner.work.add(held.release());
    const meanRunMs = worker.runTimes.of(job.name) ?? runningFor;
    // Behind a long run, a count of operations says little about the work that is left.
    const fairShare = runningFor > LONG_RUN_MS ? 0 : worker.slots.fairShare;
    const size = worker.mayStart(job.queue) ? pieceSize(left, meanRunMs, worker.idleSlots(job.queue), fairShare) : left;
    worker.gaveBack(job.queue, Math.ceil(left / size));
    this.#givingBack = held.release(size);
  }

  /** For a class that this worker lacks, as in a rolling deploy. The operations stay queued, so their hooks are not called again. */
  async #leaveToOtherWorker(): Promise<void> {
    const { held, worker } = this;
    const { rows } = await held.peek(held.left);
    if (!rows[0]) return held.advance(held.left);
    const delay = await worker.unknownClasses.delayFor(rows[0], worker.runner.lease);
    if (delay !== undefined) await this.#explain(rows, { reason: null, reasonCode: 'no worker' });
    await this.#release(held.left, delay);
  }

  /** Notes on queued rows why they do not start. */
  async #explain(rows: readonly Row[], why: Pick<Row, 'reason' | 'reasonCode'>): Promise<void> {
    const note = (row: Row): Promise<boolean> =>
      this.worker.runner.context.store.commitUnlessLocked([updateRow(row, annotate(row, why))]);
    await Promise.allSettled(
      rows.filter((row) => row.reasonCode !== why.reasonCode || row.reason !== why.reason).map(note),
    );
  }
}

/** For a run that has nothing more to write: whether the next operation under its permit may start. */
function letsNextStart({ recordedAs, isCalledOff }: Run): boolean {
  return !!recordedAs && !isCalledOff && !holdsTurn(recordedAs);
}
