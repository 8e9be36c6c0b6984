import { parsePayload } from '../definition/payload.ts';
import { dependenciesForRun } from '../dependencies/records.ts';
import { OperantError, show } from '../errors.ts';
import { LIMITS } from '../input/limits.ts';
import { inFrameOf, markCalling, type Suspect } from '../leases/blocker.ts';
import { limiterOf } from '../limits/limiter.ts';
import type { Producer } from '../producer.ts';
import type { OperationRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import { annotate, type Ending, end, isSameRun } from '../state/transitions.ts';
import { Journal } from '../steps/journal.ts';
import { indexSteps, stepsOf } from '../steps/stored.ts';
import type { Persistence } from '../store/persistence.ts';
import { persistently } from '../store/persistence.ts';
import type { SliceOptions } from '../store/slices.ts';
import { performance } from '../time/timers.ts';
import { isTracing, traceRun } from '../tracing.ts';
import { encode } from '../values/codec.ts';
import { andThen, type Eventual } from '../values/eventual.ts';
import { finishedWith } from '../values/result.ts';
import { describeThrown, type Thrown } from '../values/thrown.ts';
import { claimOrDetour, unlessDetoured } from '../windows/detours.ts';
import { type Attempt, AttemptWriter, lostClaim } from './attempt-writer.ts';
import { Context, type Host } from './context.ts';
import { inFreshContext } from './fresh-context.ts';
import { throughMiddleware } from './middleware.ts';
import type { LogLine } from './operation-logger.ts';
import { recordEnding } from './record-ending.ts';
import type { Roster } from './roster.ts';

/** What a run needs of the process that holds its claim. */
export interface Claimant extends Host {
  readonly leaseId: string;
  readonly persistence: Persistence;
  readonly runs: Roster<Run>;
}

let opened = 0;

/** One attempt at one operation: claim it, call `run()`, record the ending. */
export class Run extends Context implements Attempt, Suspect {
  declare protected readonly host: Claimant;
  phase: 'claiming' | 'running' | 'recording' = 'claiming';
  /** Higher for a run that was opened later. */
  readonly openedAs = opened++;
  /** Its place in the roster of its runner. */
  seat: number | undefined;
  /** When `run()` was called, by the monotonic clock. */
  beganAt = 0;
  /** Set if the attempt was ended from outside: resolves when `run()` itself settles. */
  overrun: Promise<unknown> | undefined;
  revoked: OperantError | undefined;
  isRecorded = false;
  frames: (() => unknown)[] | undefined;
  seenBlockingAt = -Infinity;
  /** How long others have blocked the event loop during this run, which does not count towards its timeout. */
  excusedMs = 0;
  #call: Promise<Ending> | undefined;
  #end: ((ending: Ending) => void) | undefined;
  #recording: Promise<Row | undefined> | undefined;
  #isClaimLost = false;
  #openWriter: AttemptWriter | undefined;
  #journal: Journal | undefined;
  #app: Producer | undefined;

  /** Resolves to the running row, or to undefined if the operation no longer names the job or may not start now. Rejects if it is locked. */
  claim(job: string): Promise<Row | undefined> {
    const { client, leaseId, persistence } = this.host;
    const decide = (row: Row, tried?: Row): Row | undefined =>
      tried && isSameRun(row, tried)
        ? this.#confirmOwnClaim(row)
        : claimOrDetour(row, job, leaseId, client.clock.now());
    const claiming = client.impatient.amend(this.row, decide, persistence);
    return this.row.ties || this.row.policy.window
      ? claiming.then((row) => unlessDetoured(this.runtime, row))
      : claiming;
  }

  /** Gives the ending when `run()` settles or is aborted. Never throws or rejects. */
  execute(): Eventual<Ending> {
    this.phase = 'running';
    this.beganAt = performance.now();
    this.runtime.events.emit('started', this.row);
    markCalling(this);
    const call = inFreshContext(() => this.#invoke());
    markCalling(undefined);
    if (!(call instanceof Promise)) return call;
    this.#call = call;
    return new Promise((resolve) => {
      this.#end = resolve;
      void call.then(resolve);
    });
  }

  /** Ends the attempt now. JavaScript cannot be killed, so `run()` is only told, and what it does later is ignored. */
  abort(reason: OperantError, ending: Ending): void {
    if (this.phase !== 'running') return;
    this.phase = 'recording';
    this.overrun = this.#call;
    this.cause ??= reason;
    this.revoked = reason;
    this.#end?.(this.verdict ?? ending);
    inFreshContext(() => this.controller.abort(reason));
  }

  lose(row: Row | undefined): void {
    this.#isClaimLost = true;
    this.revoked ??= lostClaim(row);
    this.abort(this.revoked, { kind: 'interrupted' });
  }

  /** Resolves to the row written, or to undefined if the claim was lost: a stale writer never wins. */
  record(ending: Ending): Promise<Row | undefined> {
    const { client, persistence } = this.host;
    if (ending.kind === 'postponed' && ending.group) {
      const pause = async (): Promise<void> => {
        if (isSameRun(await client.readOne(this.row.id), this.row))
          await limiterOf(this.runtime).pause(this.row, ending, this.now());
      };
      return persistently(persistence, pause).then(() => this.record({ ...ending, group: false }));
    }
    this.#recording = this.#openWriter?.finish(() => this.#writeEnding(ending)) ?? this.#writeEnding(ending);
    return this.#recording;
  }

  saveLogsIfDue(now: number): void {
    this.#openWriter?.saveLogsIfDue(now);
  }

  onProgress(row: Row): void {
    this.runtime.events.emit('progress', row);
  }

  override get app(): Producer {
    this.#app ??= this.runtime.fencedApp(this.#writer);
    return this.#app;
  }

  override progress(value: unknown): Promise<void> {
    if (this.phase !== 'running') return Promise.resolve();
    return this.#writer.saveProgress(encode('progress', value, LIMITS.progressBytes));
  }

  override step(name: string, work: () => unknown): Promise<unknown> {
    this.#journal ??= this.#openJournal();
    return this.#journal.step(name, work);
  }

  override dependencies(options: SliceOptions): Promise<OperationRecord[]> {
    return persistently(this.host.persistence, () => dependenciesForRun(this.host.client, this.row, options));
  }

  protected override keepLog(line: LogLine): void {
    if (!this.#isClaimLost && !this.#recording) this.#writer.log({ attempt: this.attempt, at: this.now(), ...line });
  }

  get #writer(): AttemptWriter {
    this.#openWriter ??= new AttemptWriter(this, this.host.client, this.host.persistence, this.#recording);
    return this.#openWriter;
  }

  /**
   * The store has this process's claim, although the write seemed to lose. Either its reply was lost, or a repeated job
   * brought the operation to another slot too. All but the last such run give way. The last writes the row once more,
   * which fails if another has run the operation meanwhile.
   */
  #confirmOwnClaim(row: Row): Row | undefined {
    const isRival = (other: Run): boolean =>
      other !== this && other.row.id === row.id && other.attempt === row.attempts && !other.#isClaimLost;
    this.#isClaimLost = this.host.runs.all.some(isRival);
    return this.#isClaimLost ? undefined : annotate(row, {});
  }

  #writeEnding(ending: Ending): Promise<Row | undefined> {
    const decide = (row: Row): Row => end(this.#openWriter?.withLogs(row) ?? row, ending, this.now());
    return recordEnding(this.host.client, this.row, decide, this.host.persistence, (ended) => {
      this.isRecorded = true;
      this.runtime.events.ended(ended, ending);
    });
  }

  #openJournal(): Journal {
    const { client, persistence } = this.host;
    const isLive = (): boolean => this.phase === 'running';
    return new Journal({
      checkLive: (): void => {
        if (!isLive() || this.verdict)
          throw this.signal.reason ?? new OperantError('INTERRUPTED', 'A step was begun after its attempt had ended.');
      },
      indexSteps: () => persistently(persistence, () => indexSteps(client, this.row)),
      resultAt: async (offset) =>
        (await persistently(persistence, () => stepsOf(client, this.row, { offset, limit: 1 })))[0]?.result,
      write: async (change) =>
        !!(await this.#writer.amend((row, tried) => (isLive() ? change(row, tried) : undefined))),
      fail: (error) => this.fail(error),
    });
  }

  #invoke(): Eventual<Ending> {
    try {
      const parsed = parsePayload(this.definition, this.row);
      const returned =
        parsed instanceof Promise ? parsed.then(({ value }) => this.#perform(value)) : this.#perform(parsed.value);
      if (typeof (returned as Partial<PromiseLike<unknown>> | undefined)?.then !== 'function')
        return this.#returned(returned);
      return inFrameOf(this, () => returned).then(
        (result) => this.#returned(result),
        (error: unknown) => this.#conclude(this.threw(error)),
      );
    } catch (error) {
      return this.#conclude(this.threw(error));
    }
  }

  #perform(payload: unknown): unknown {
    const own = this.runtime.settings.middleware;
    const middleware = isTracing() ? [traceRun(this.row.trace, (thrown) => this.#failureOf(thrown)), ...own] : own;
    return middleware.length === 0
      ? this.#loadAndRun(payload)
      : throughMiddleware(middleware, this, payload, () => inFrameOf(this, () => this.#loadAndRun(payload)));
  }

  #failureOf(thrown: Thrown | undefined): Thrown | undefined {
    if (this.verdict) return this.verdict.kind === 'failed' ? this.verdict.error : undefined;
    if (this.revoked) return this.revoked.code === 'OPERATION_CANCELED' ? undefined : describeThrown(this.revoked);
    return thrown;
  }

  #loadAndRun(payload: unknown): unknown {
    // The attempt may have been ended while a schema or middleware awaited.
    if (this.phase !== 'running') throw this.signal.reason;
    const instance = this.build(payload);
    if (typeof instance.load !== 'function') return instance.run();
    return Promise.resolve(instance.load()).then((loaded) => {
      if (this.phase !== 'running' || this.verdict) return undefined;
      if (loaded !== undefined && loaded !== null) return instance.run(loaded);
      return this.fail(
        new OperantError(
          'NOT_FOUND',
          `load() of ${this.definition.label} found nothing for the payload ${show(payload)}.`,
        ),
      );
    });
  }

  #returned(result: unknown): Eventual<Ending> {
    return this.#conclude(this.verdict ?? finishedWith(result));
  }

  /** Disposing of its services is part of the attempt, and of its timeout. */
  #conclude(ending: Ending): Eventual<Ending> {
    return andThen(this.dispose(), () => {
      this.phase = 'recording';
      return ending;
    });
  }
}
