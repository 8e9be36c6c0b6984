import { parsePayload } from '../definition/payload.ts';
import type { OperantError } from '../errors.ts';
import { LIMITS } from '../input/limits.ts';
import type { Row } from '../state/row.ts';
import { annotate, claim, type Ending, end, isSameRun } from '../state/transitions.ts';
import type { Persistence } from '../store/client.ts';
import { encode } from '../values/codec.ts';
import { finishedWith } from '../values/result.ts';
import { Context, type Host } from './context.ts';

/** What a run needs of the process that holds its claim. */
export interface Claimant extends Host {
  readonly leaseId: string;
  readonly persistence: Persistence;
}

/** One attempt at one operation: claim it, call `run()`, record the ending. */
export class Run extends Context {
  declare protected readonly host: Claimant;
  phase: 'claiming' | 'running' | 'recording' = 'claiming';
  /** When `run()` was called, by the monotonic clock. */
  beganAt = 0;
  /** Set if the attempt was ended from outside: resolves when `run()` itself settles. */
  overrun: Promise<void> | undefined;
  #call: Promise<void> | undefined;
  #end: ((ending: Ending) => void) | undefined;
  #progress: string | undefined;
  #savingProgress: Promise<void> | undefined;

  /** Resolves to the running row, or to undefined if the operation no longer names the job. */
  claim(job: string): Promise<Row | undefined> {
    const { client, leaseId, persistence } = this.host;
    return client.amend(this.row, (row) => claim(row, job, leaseId, client.clock.now()), persistence);
  }

  /** Resolves when `run()` settles or is aborted. Never rejects. */
  execute(claimed: Row): Promise<Ending> {
    this.row = claimed;
    this.phase = 'running';
    this.beganAt = performance.now();
    this.runtime.events.emit('started', claimed);
    return new Promise((resolve) => {
      this.#end = resolve;
      this.#call = this.#invoke();
    });
  }

  /** Ends the attempt now. JavaScript cannot be killed, so `run()` is only told, and what it does later is ignored. */
  abort(reason: OperantError, ending: Ending): void {
    if (this.phase !== 'running') return;
    this.overrun = this.#call;
    this.cause ??= reason;
    this.#conclude(this.verdict ?? ending);
    this.controller.abort(reason);
  }

  /** Resolves to the row written, or to undefined if the claim was lost: a stale writer never wins. */
  async record(ending: Ending): Promise<Row | undefined> {
    if (this.#savingProgress) await this.#savingProgress;
    const ended = await this.#write((row) => end(row, ending, this.now()));
    if (ended) this.runtime.events.ended(ended, ending);
    return ended;
  }

  /** Values that come faster than the store takes them are skipped. The last one is always stored. */
  override progress(value: unknown): Promise<void> {
    if (this.phase !== 'running') return Promise.resolve();
    this.#progress = encode('progress', value, LIMITS.progressBytes);
    this.#savingProgress ??= this.#saveProgress();
    return this.#savingProgress;
  }

  async #invoke(): Promise<void> {
    let ending: Ending;
    try {
      const parsed = parsePayload(this.definition, this.row.payload);
      const { value } = parsed instanceof Promise ? await parsed : parsed;
      const result = await this.build(value).run();
      ending = this.verdict ?? finishedWith(result);
    } catch (error) {
      ending = this.threw(error);
    }
    const disposing = this.dispose();
    if (disposing) await disposing;
    if (this.phase === 'running') this.#conclude(ending);
  }

  #conclude(ending: Ending): void {
    this.phase = 'recording';
    this.#end?.(ending);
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
    return client.amend(this.row, (row) => (isSameRun(row, this.row) ? change(row) : undefined), persistence);
  }
}
