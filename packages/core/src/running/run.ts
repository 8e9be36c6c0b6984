import { parsePayload } from '../definition/payload.ts';
import { dependenciesForRun } from '../dependencies/records.ts';
import { OperantError, show } from '../errors.ts';
import { LIMITS } from '../input/limits.ts';
import { limiterOf } from '../limits/limiter.ts';
import type { OperationRecord } from '../state/record.ts';
import type { Row, StoredLog } from '../state/row.ts';
import { annotate, type Ending, end, isSameRun } from '../state/transitions.ts';
import { Journal } from '../steps/journal.ts';
import { stepsOf } from '../steps/stored.ts';
import type { Group } from '../store/contract.ts';
import type { Persistence } from '../store/persistence.ts';
import { persistently } from '../store/persistence.ts';
import { Turns } from '../time/waiting.ts';
import { isTracing, traceRun } from '../tracing.ts';
import { encode } from '../values/codec.ts';
import { andThen, type Eventual } from '../values/eventual.ts';
import { finishedWith } from '../values/result.ts';
import { claimOrDetour, unlessDetoured } from '../windows/detours.ts';
import { Context, type Host } from './context.ts';
import { throughMiddleware } from './middleware.ts';
import type { LogLine } from './operation-logger.ts';

/** What a run needs of the process that holds its claim. */
export interface Claimant extends Host {
  readonly leaseId: string;
  readonly persistence: Persistence;
}

let opened = 0;

/** One attempt at one operation: claim it, call `run()`, record the ending. */
export class Run extends Context {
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
  #call: Promise<Ending> | undefined;
  #end: ((ending: Ending) => void) | undefined;
  #progress: string | undefined;
  /** The row's lines and this attempt's. They are stored with the next progress or the ending, at no write of their own. */
  #logs: readonly StoredLog[] | undefined;
  #savingProgress: Promise<void> | undefined;
  #journal: Journal | undefined;

  /** Resolves to the running row, or to undefined if the operation no longer names the job or may not start now. */
  claim(job: string): Promise<Row | undefined> {
    const { client, leaseId, persistence } = this.host;
    const claiming = client.amend(this.row, (row) => claimOrDetour(row, job, leaseId, client.clock.now()), persistence);
    return this.row.ties || this.row.policy.window
      ? claiming.then((row) => unlessDetoured(this.runtime, row))
      : claiming;
  }

  /** Gives the ending when `run()` settles or is aborted. Never throws or rejects. */
  execute(): Eventual<Ending> {
    this.phase = 'running';
    this.beganAt = performance.now();
    this.runtime.events.emit('started', this.row);
    const call = this.#invoke();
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
    this.#end?.(this.verdict ?? ending);
    this.controller.abort(reason);
  }

  /** Resolves to the row written, or to undefined if the claim was lost: a stale writer never wins. */
  record(ending: Ending): Promise<Row | undefined> {
    if (this.#savingProgress) return this.#savingProgress.then(() => this.record(ending));
    if (ending.kind === 'postponed' && ending.group) {
      const pause = async (): Promise<void> => {
        if (isSameRun(await this.host.client.readOne(this.row.id), this.row))
          await limiterOf(this.runtime).pause(this.row, ending, this.now());
      };
      return persistently(this.host.persistence, pause).then(() => this.record({ ...ending, group: false }));
    }
    return this.#write((row) => end(row, ending, this.now())).then((ended) => {
      if (ended) this.runtime.events.ended(ended, ending);
      return ended;
    });
  }

  /** Values that come faster than the store takes them are skipped. The last one is always stored. */
  override progress(value: unknown): Promise<void> {
    if (this.phase !== 'running') return Promise.resolve();
    this.#progress = encode('progress', value, LIMITS.progressBytes);
    this.#savingProgress ??= this.#saveProgress();
    return this.#savingProgress;
  }

  override step(name: string, work: () => unknown): Promise<unknown> {
    this.#journal ??= this.#openJournal();
    return this.#journal.step(name, work);
  }

  override dependencies(): Promise<OperationRecord[]> {
    return persistently(this.host.persistence, () => dependenciesForRun(this.host.client, this.row));
  }

  protected override keepLog(line: LogLine): void {
    this.#logs = [...(this.#logs ?? this.row.logs), { attempt: this.attempt, at: this.now(), ...line }].slice(
      -LIMITS.logsKept,
    );
  }

  #openJournal(): Journal {
    const { client, persistence } = this.host;
    const turns = new Turns();
    const isLive = (): boolean => this.phase === 'running';
    const write = async (change: (row: Row) => Group): Promise<boolean> => {
      const written = await client.amend(
        this.row,
        (row) => (isLive() && isSameRun(row, this.row) ? change(row) : undefined),
        persistence,
      );
      this.row = written ?? this.row;
      return !!written;
    };
    return new Journal({
      checkLive: (): void => {
        if (!isLive() || this.verdict)
          throw this.signal.reason ?? new OperantError('INTERRUPTED', 'A step was begun after its attempt had ended.');
      },
      readSteps: () => persistently(persistence, () => stepsOf(client, this.row)),
      write: (change) => turns.take('', () => write(change)),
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
      return Promise.resolve(returned).then(
        (result) => this.#returned(result),
        (error: unknown) => this.#conclude(this.threw(error)),
      );
    } catch (error) {
      return this.#conclude(this.threw(error));
    }
  }

  #perform(payload: unknown): unknown {
    const own = this.runtime.settings.middleware;
    const middleware = isTracing() ? [traceRun(this.row.trace), ...own] : own;
    return middleware.length === 0
      ? this.#loadAndRun(payload)
      : throughMiddleware(middleware, this, payload, () => this.#loadAndRun(payload));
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

  async #saveProgress(): Promise<void> {
    while (this.#progress !== undefined) {
      const progress = this.#progress;
      this.#progress = undefined;
      // It rejects only once the process has given up on the store, which `record` reports.
      const noted = await this.#write((row) => annotate(row, { progress })).catch(() => undefined);
      if (!noted) continue;
      this.row = noted;
      this.runtime.events.emit('progress', noted);
    }
    this.#savingProgress = undefined;
  }

  #write(change: (row: Row) => Row): Promise<Row | undefined> {
    const { client, persistence } = this.host;
    return client.amend(
      this.row,
      (row) => (isSameRun(row, this.row) ? change(this.#logs ? annotate(row, { logs: this.#logs }) : row) : undefined),
      persistence,
    );
  }
}
