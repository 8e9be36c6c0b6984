import type { Definition } from '../definition/definition.ts';
import type { PoisonGate } from '../running/poison-gate.ts';
import type { Run } from '../running/run.ts';
import { type Runner, TICK_MS } from '../running/runner.ts';
import { type Row, UNKNOWN_TO_WORKER } from '../state/row.ts';
import { annotate, type Ending } from '../state/transitions.ts';
import { isLocked } from '../store/locks.ts';
import { updateRow } from '../store/writes.ts';
import { performance } from '../time/timers.ts';
import { LONG_RUN_MS, type Paces, pieceSize, shouldHandBack, type Turnover } from './hand-back.ts';
import type { HeldJob } from './held-job.ts';
import type { Strangers } from './strangers.ts';

/** What the slots of one worker share. */
export interface Shift {
  readonly runner: Runner;
  readonly gate: PoisonGate;
  readonly paces: Paces;
  readonly turnover: Turnover;
  readonly strangers: Strangers;
  /** Aborted when the worker stops claiming. */
  readonly signal: AbortSignal;
  /** Those for which no job is to be had. */
  idleSlots(): number;
  readonly fairShare: number;
  handedBack(queue: string, jobs: number): void;
  /** Whether a slot may start the next operation of its job. */
  mayStart(queue: string): boolean;
  /** Counts starts against `maxOperations`. */
  spend(operations: number): void;
  /** Resolves when the slot of an aborted run may be used again. */
  outwait(overrun: Promise<unknown>): Promise<void>;
}

/** Runs the operations of one job, in turn. */
export class Slot {
  readonly #takenAt = performance.now();
  #run: Run | undefined;
  /** How many ticks have found that run going. */
  #ticks = 0;
  #handingBack: Promise<void> | undefined;

  constructor(
    private readonly shift: Shift,
    private readonly held: HeldJob,
  ) {}

  get left(): number {
    return this.held.left;
  }

  async work(): Promise<void> {
    const { held, shift } = this;
    const definition = shift.runner.runtime.registry.find(held.job.name);
    if (definition) await this.#runAll(definition);
    else await this.#defer();
    this.#handBack(0);
    // Taking the next job before the pieces are at the front would break the order.
    await this.#handingBack;
  }

  /** Called on the runner's tick. Acts only during a run: while a claim is unanswered, the job must stay whole. */
  review(now: number): void {
    if (this.#run?.phase !== 'running') return;
    // In a process that is busy, every run looks long by the clock. Splitting its job would only make it busier.
    const runningFor = Math.min(now - this.#run.beganAt, ++this.#ticks * TICK_MS);
    if (this.#isDue(now, runningFor)) this.#handBack(runningFor);
  }

  async #runAll(definition: Definition): Promise<void> {
    const { held, shift } = this;
    const { runner, gate } = shift;
    // An ending shares its round trip with the next claim.
    let recording: Promise<void> | undefined;
    let now = this.#takenAt;
    while (held.left > 0 && !this.#isDue(now, 0)) {
      const row = held.next();
      if (!row) {
        if (held.left > 0) await held.readAhead();
        continue;
      }
      if (!runner.runtime.registry.runnerOf(row.policy)) {
        await this.#defer();
        break;
      }
      shift.spend(1);
      const deferral = gate.tryEnter(row.crashes) ? undefined : await gate.enter(row.crashes, shift.signal);
      if (deferral !== undefined) {
        shift.spend(-1);
        this.#handingBack = held.release(held.left, deferral);
        break;
      }
      const run = runner.open(definition, row);
      let claimed: Row | undefined;
      try {
        claimed = await run.claim(held.job.origin);
      } catch (error) {
        if (!isLocked(error)) throw error;
        held.putOff(row.id);
      } finally {
        if (!claimed) this.#close(run);
      }
      if (this.#run && runner.runs.has(this.#run)) await recording;
      held.advance();
      if (!claimed) {
        shift.spend(-1);
        continue;
      }

      // It got a dependant after it was read. Most likely the rest did too, and each of their claims would lose once.
      if (claimed.ties?.dependants !== row.ties?.dependants) held.forget();
      this.#run = run;
      this.#ticks = 0;
      const executing = runner.execute(run, claimed);
      const ending = executing instanceof Promise ? await executing : executing;
      now = performance.now();
      shift.paces.note(row.policy.name, now - run.beganAt);
      recording = this.#record(run, ending);
      if (run.overrun) {
        this.#handBack(now - run.beganAt);
        await shift.outwait(run.overrun);
      }
    }
    this.#handBack(0);
    await recording;
  }

  #record(run: Run, ending: Ending): Promise<void> {
    const close = (): void => this.#close(run);
    return run.record(ending).then(close, () => {
      run.logger.warn('Its ending could not be recorded before the worker stopped, so it will be recovered.');
      close();
    });
  }

  #close(run: Run): void {
    this.shift.runner.runs.delete(run);
    this.shift.gate.leave(run.row.crashes);
  }

  #isDue(now: number, runningFor: number): boolean {
    const { held, shift } = this;
    if (!shift.mayStart(held.job.queue)) return true;
    const heldFor = now - this.#takenAt;
    if (!this.#run || heldFor <= LONG_RUN_MS) return false;
    const pace = shift.paces.of(held.job.name);
    const othersGaveWay = shift.turnover.othersGaveWay(held.job, now);
    const due = shouldHandBack({
      heldFor,
      runningFor,
      pace,
      left: held.left,
      idleSlots: shift.idleSlots(),
      fairShare: shift.fairShare,
      othersGaveWay,
    });
    if (due && runningFor === 0) shift.turnover.madeRoom(now);
    return due;
  }

  #handBack(runningFor: number): void {
    const { held, shift } = this;
    if (held.left === 0) return void shift.runner.work.add(held.release());
    const pace = shift.paces.of(held.job.name) ?? runningFor;
    // Behind a long run, a count of operations says little about the work that is left.
    const fairShare = runningFor > LONG_RUN_MS ? 0 : shift.fairShare;
    const size = shift.mayStart(held.job.queue) ? pieceSize(held.left, pace, shift.idleSlots(), fairShare) : held.left;
    shift.handedBack(held.job.queue, Math.ceil(held.left / size));
    this.#handingBack = held.release(size);
  }

  /** An old worker in a rolling deploy. The operations stay queued, so their hooks are not called again. */
  async #defer(): Promise<void> {
    const { client } = this.shift.runner;
    const rows = await this.held.peek(this.held.left);
    if (rows.length === 0) return this.held.advance(this.held.left);
    const unexplained = rows.filter((row) => row.reason !== UNKNOWN_TO_WORKER);
    await Promise.allSettled(
      unexplained.map((row) =>
        client.commitUnlessLocked([updateRow(row, annotate(row, { reason: UNKNOWN_TO_WORKER }))]),
      ),
    );
    await this.held.release(this.held.left, this.shift.strangers.meet((rows[0] as Row).policy));
  }
}
