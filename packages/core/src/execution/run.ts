import type { Eventual } from '../base/async/eventual.ts';
import { andThen } from '../base/async/eventual.ts';
import { inFreshContext } from '../base/async/fresh-context.ts';
import { performance } from '../base/async/node-timers.ts';
import { Pending } from '../base/async/pending.ts';
import { within } from '../base/async/waiting.ts';
import type { OperantError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { encode } from '../base/values/codec.ts';
import type { Events } from '../commit/events.ts';
import type { Fence } from '../commit/fence.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Retries } from '../commit/retries.ts';
import { withRetries } from '../commit/retries.ts';
import type { Decide } from '../commit/row-update.ts';
import type { Definition } from '../definition/definition.ts';
import { type Ending, INTERRUPTED } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import type { ActiveRuns } from './active-runs.ts';
import { AttemptWriter, lostClaimError, type WritingAttempt } from './attempt-writer.ts';
import type { ClaimHolder } from './claim.ts';
import type { ExecutionContext } from './context.ts';
import type { PossibleBlocker } from './leases/blocker.ts';
import { OperationContext, Verdict } from './operation-context.ts';
import type { LogLine } from './operation-logger.ts';
import type { RunHandle, RunWorkflow } from './run-handle.ts';
import { UNFINISHED_WORK_MS } from './run-handle.ts';

/** What a run needs of the `Runner` under whose lease it is claimed. */
export interface RunOwner {
  readonly context: ExecutionContext;
  readonly leaseId: string;
  readonly retries: Retries;
  readonly runs: ActiveRuns<Run>;
  /** The calls under way that may claim a row, and then open its run. */
  readonly claimingCalls?: ReadonlySet<Promise<unknown>>;
  /** Set once a worker is shutting down. */
  isStopping?: boolean;
}

let opened = 0;

/** The state of one attempt in this process, from before its claim until its ending is stored. `pipeline.ts` has the steps. */
export class Run extends OperationContext implements RunHandle, ClaimHolder, WritingAttempt, PossibleBlocker {
  phase: 'claiming' | 'running' | 'recording' = 'claiming';
  /** Higher for a run that was opened later. */
  readonly sequence = opened++;
  /** Belongs to `ActiveRuns`. */
  activeIndex: number | undefined;
  /** When `run()` was called, by the monotonic clock. */
  beganAt = 0;
  runMs = 0;
  /** Set if the attempt was aborted. It resolves when `run()` itself settles. */
  overrun: Promise<unknown> | undefined;
  revoked: OperantError | undefined;
  /** How it came to its end, and then the row that this made, once that is stored. */
  ending: Ending | undefined;
  recordedAs: Row | undefined;
  /** Set if it is to be given back after its claim, without being started. */
  isCalledOff = false;
  frames: (() => unknown)[] | undefined;
  seenBlockingAt = -Infinity;
  /** Time that does not count towards its timeout, as when other runs have blocked the event loop. */
  excusedMs = 0;
  /** How often the operation had crashed when this run was opened. */
  readonly crashesBefore: number = this.row.crashes;
  /** Set while middleware awaits `next()`, which must reject for that middleware to end. */
  rejectNext: ((error: unknown) => void) | undefined;
  /** Set for an item of a batch. */
  onAbort: ((reason: OperantError) => void) | undefined;
  /** Set while it runs in a thread, which must be told of a shutdown. */
  onStopping: (() => void) | undefined;
  /** The ending that an abort gave it. */
  abortedWith: Ending | undefined;
  openWorkflow: RunWorkflow | undefined;
  #unfinishedWork: Pending | undefined;
  #heldWork: Pending | undefined;
  #call: Promise<Ending> | undefined;
  #endEarly: ((ending: Ending) => void) | undefined;
  #recording: Promise<Row | undefined> | undefined;
  #isClaimLost = false;
  #isConcluded = false;
  #concluded: Eventual<Ending> | undefined;
  #openWriter: AttemptWriter | undefined;

  constructor(
    private readonly owner: RunOwner,
    definition: Definition,
    row: Row,
  ) {
    super(owner.context, definition, row);
  }

  get leaseId(): string {
    return this.owner.leaseId;
  }

  get retries(): Retries {
    return this.owner.retries;
  }

  get store(): StoreGateway {
    return this.context.store;
  }

  get events(): Events {
    return this.context.events;
  }

  get isStopping(): boolean {
    return !!this.owner.isStopping;
  }

  get hasOnFailure(): boolean {
    return this.definition.hasOnFailure;
  }

  get workflow(): RunWorkflow {
    this.openWorkflow ??= this.context.workflowFor(this);
    return this.openWorkflow;
  }

  override get fence(): Fence {
    return this.#writer;
  }

  get isRunning(): boolean {
    return this.phase === 'running';
  }

  /** A job that came twice can bring one operation to two slots, which share a lease. A run declines if another live one has the same attempt. */
  ownsClaim(row: Row): boolean {
    const isRival = (other: Run): boolean =>
      other !== this && other.row.id === row.id && other.attempt === row.attempts && !other.#isClaimLost;
    this.#isClaimLost = this.owner.runs.all.some(isRival);
    return !this.#isClaimLost;
  }

  begin(): void {
    this.phase = 'running';
    this.beganAt = performance.now();
    this.context.events.emit('started', this.row);
  }

  /** Resolves to the ending of the call, or to that of an abort if that comes first. */
  untilAborted(call: Promise<Ending>): Promise<Ending> {
    this.#call = call;
    return new Promise((resolve) => {
      this.#endEarly = resolve;
      void call.then(resolve);
    });
  }

  /** Ends the attempt now. JavaScript cannot be killed, so `run()` is only told, and what it does later is ignored. */
  abort(reason: OperantError, ending: Ending): void {
    if (!this.isRunning) return;
    this.phase = 'recording';
    this.overrun = this.#call;
    this.cause ??= reason;
    this.revoked = reason;
    this.abortedWith = ending;
    this.#endEarly?.(this.verdict ?? ending);
    this.onAbort?.(reason);
    inFreshContext(() => this.controller.abort(reason));
  }

  lose(row: Row | undefined): void {
    this.#isClaimLost = true;
    this.revoked ??= lostClaimError(row);
    this.abort(this.revoked, INTERRUPTED);
  }

  /** Called with each newer state of the row that still has this attempt's claim. */
  see(row: Row): void {
    this.row = row;
    if (!row.features?.isCanceling) return;
    this.revoked ??= lostClaimError(row);
    this.abort(this.revoked, { kind: 'canceled', reason: null });
  }

  suspend(ending: Ending): void {
    this.verdict ??= ending;
    if (this.#isConcluded) return;
    if (this.rejectNext) this.rejectNext(new Verdict('The operation was suspended.'));
    else void andThen(this.conclude(this.verdict), (concluded) => this.#endEarly?.(concluded));
  }

  /**
   * When one branch of a `Promise.all` throws, the others are still at work, and the next attempt must not repeat what they
   * complete. So they are waited for, and then the services are disposed of. Neither outlasts the attempt's timeout.
   */
  conclude(ending: Ending): Eventual<Ending> {
    // A suspended `run()` may still return, and must not end the attempt before the work that it waits for.
    if (this.#isConcluded) return this.#concluded ?? ending;
    this.#isConcluded = true;
    this.#concluded = this.openWorkflow
      ? andThen(this.openWorkflow.review(ending), (reviewed) => this.#wrapUp(reviewed))
      : this.#wrapUp(ending);
    return this.#concluded;
  }

  #wrapUp(ending: Ending): Eventual<Ending> {
    const unfinished = ending.kind === 'finished' ? undefined : this.#unfinishedWork;
    // The ending is fixed now, so a timeout or shutdown during the wait cuts the wait short and changes nothing else.
    if (unfinished || this.verdict) this.verdict = ending;
    const disposed = unfinished
      ? within(UNFINISHED_WORK_MS, unfinished.settled()).then(() => this.dispose())
      : this.dispose();
    return andThen(disposed, () => {
      this.phase = 'recording';
      return ending;
    });
  }

  /** Writes the ending after the progress and whatever else the attempt is still writing. A shutdown has no time to wait for held work. */
  afterOwnWrites(writeEnding: () => Promise<Row | undefined>): Promise<Row | undefined> {
    const held = this.#heldWork;
    this.#heldWork = undefined;
    if (held && this.revoked?.code !== 'INTERRUPTED')
      return within(UNFINISHED_WORK_MS, held.settled()).then(() => this.afterOwnWrites(writeEnding));
    this.#recording = this.#openWriter?.finish(writeEnding) ?? writeEnding();
    return this.#recording;
  }

  completeEnding(ended: Row): Row {
    return this.#openWriter?.withLogs(ended) ?? ended;
  }

  onRecorded(ended: Row): void {
    this.recordedAs = ended;
  }

  get isRecorded(): boolean {
    return this.recordedAs !== undefined;
  }

  /** Whether it has finished with nothing else to write, so that its ending is on its way and travels with the next claim. */
  get finishesAtOnce(): boolean {
    return this.ending?.kind === 'finished' && !this.#openWriter && !!this.#recording;
  }

  saveLogsIfDue(now: number): void {
    this.#openWriter?.saveLogsIfDue(now);
  }

  onProgress(row: Row): void {
    this.context.events.emit('progress', row);
  }

  override asRun(): RunHandle {
    return this;
  }

  endAfter(work: Promise<unknown>): void {
    this.#unfinishedWork ??= new Pending();
    void this.#unfinishedWork.add(work);
  }

  holdEnding(work: Promise<unknown>): void {
    this.#heldWork ??= new Pending();
    void this.#heldWork.add(work);
  }

  refresh(): Promise<void> {
    return withRetries(this.retries, () => this.#writer.serially(() => this.#writer.refresh()));
  }

  progress(value: unknown): Promise<void> {
    if (!this.isRunning) return Promise.resolve();
    return this.#writer.saveProgress(encode('progress', value, LIMITS.progressBytes));
  }

  update(decide: Decide): Promise<Row | undefined> {
    return this.#writer.update(decide);
  }

  override keepLog(line: LogLine): void {
    if (!this.#isClaimLost && !this.#recording) this.#writer.log({ attempt: this.attempt, at: this.now(), ...line });
  }

  get #writer(): AttemptWriter {
    this.#openWriter ??= new AttemptWriter(this, this.store, this.retries, this.#recording);
    return this.#openWriter;
  }
}
