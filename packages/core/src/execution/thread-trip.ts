import { MessageChannel } from 'node:worker_threads';
import { clearTimeout, performance, setTimeout } from '../base/async/node-timers.ts';
import { defined, OperantError } from '../base/errors.ts';
import { decode } from '../base/values/codec.ts';
import { errorFrom } from '../base/values/thrown.ts';
import { verdictName } from '../model/endings.ts';
import { encodePolicy } from '../model/policy.ts';
import type { ExecutionContext } from './context.ts';
import { type OperationContext, Verdict } from './operation-context.ts';
import type { Run } from './run.ts';
import type { FromThread, ThreadPool, ToThread } from './thread-protocol.ts';

/** After an abort, a thread gets this long to end by itself, which spares starting another. */
const GRACE_MS = 50;
/** It gets this long while it is storing a step that has an undo. */
const HELD_GRACE_MS = 30_000;
/** When a thread dies, its port closes a moment before the pool says why. */
const CAUSE_MS = 100;

/** Rejects if a thread cannot load the classes that are to run there. */
export async function startThreads({ registry, threads }: ExecutionContext): Promise<void> {
  if (registry.all.some(({ threadFile }) => threadFile)) await threads?.start(registry.all);
}

/**
 * Stands for `run()` of the user's class. It returns or throws as that did in the thread, and notes the verdicts that were
 * given there. `call` is the run itself, or the batch that the runs are items of.
 */
export async function runInThread(pool: ThreadPool, call: OperationContext, runs: readonly Run[]): Promise<unknown> {
  const trip = new ThreadTrip(pool, call, runs);
  const { endings, isVerdict } = await trip.ended.catch((error: unknown) => {
    // Any item may have killed the thread. As after the crash of a process, each comes to run alone, and only then spends tries.
    if (runs.length > 1 && !call.signal.aborted) for (const run of runs) run.settle({ kind: 'crashed' });
    throw error;
  });
  const [ending] = endings;
  if (call !== runs[0]) {
    for (const [index, run] of runs.entries()) run.verdict ??= endings[index];
    return undefined;
  }
  if (ending?.kind === 'finished' && ending.reason === null) return decode(ending.result);
  if (ending?.kind === 'threw' && !isVerdict) throw errorFrom(ending.error);
  call.verdict ??= ending;
  throw new Verdict(`The operation was ${verdictName(defined(ending))}.`);
}

class ThreadTrip {
  readonly ended: Promise<Extract<FromThread, { kind: 'ended' }>>;
  readonly #channel = new MessageChannel();
  readonly #killer = new AbortController();
  readonly #runsById: ReadonlyMap<string, Run>;
  #held = 0;
  #abortedAt: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    pool: ThreadPool,
    private readonly call: OperationContext,
    private readonly runs: readonly Run[],
  ) {
    this.#runsById = new Map(runs.map((run) => [run.row.id, run]));
    const { port1: port, port2 } = this.#channel;
    // Waiting for a free thread does not count towards the timeout.
    for (const run of runs) run.excusedMs = Infinity;
    this.ended = new Promise((resolve, reject) => {
      port.on('message', (message: FromThread) => (message.kind === 'ended' ? resolve(message) : this.#hear(message)));
      this.#killer.signal.addEventListener('abort', () => reject(call.signal.reason));
      port.on('close', () =>
        setTimeout(reject, CAUSE_MS, new OperantError('INTERRUPTED', 'Its thread exited during the run.')).unref(),
      );
      pool
        .run(
          { rows: runs.map(({ row }) => ({ ...row, policy: encodePolicy(row.policy) })), port: port2 },
          this.#killer.signal,
        )
        .catch(reject);
    });
    const [first] = runs as [Run];
    first.onStopping = (): void => port.postMessage('stopping' satisfies ToThread);
    if (first.isStopping) first.onStopping();
    const onAbort = (): void => this.#abort();
    call.signal.addEventListener('abort', onAbort);
    const tidy = (): void => {
      call.signal.removeEventListener('abort', onAbort);
      clearTimeout(this.#timer);
      port.removeAllListeners('close').close();
    };
    // The pool does not notice a thread that has called `process.exit`, until its task is aborted.
    this.ended.then(tidy, () => {
      tidy();
      this.#killer.abort();
    });
    first.holdEnding(this.ended);
  }

  #hear(message: Exclude<FromThread, { kind: 'ended' }>): void {
    const { call, runs } = this;
    if (message.kind === 'started') for (const run of runs) run.excusedMs = performance.now() - run.beganAt;
    else if (message.kind === 'log') call.context.logger[message.level]({ ...message.fields }, message.message);
    else if (message.kind === 'keep log') call.keepLog(message.line);
    else if (message.kind === 'settled') this.#runsById.get(message.id)?.settle(message.ending);
    else if (message.kind === 'progress') void runs[0]?.progress(decode(message.value));
    else {
      this.#held = message.count;
      if (this.#abortedAt !== undefined) this.#killSoon();
    }
  }

  #abort(): void {
    const { code, message } = this.call.signal.reason as OperantError;
    this.#channel.port1.postMessage({ code, message } satisfies ToThread);
    this.#abortedAt = performance.now();
    this.#killSoon();
  }

  #killSoon(): void {
    const isHeld = this.#held > 0 && (this.call.signal.reason as OperantError).code !== 'INTERRUPTED';
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#killer.abort(), isHeld ? HELD_GRACE_MS : GRACE_MS);
  }
}
