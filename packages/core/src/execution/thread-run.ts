import { sharedAbortController } from '../base/async/waiting.ts';
import { defined, OperantError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import type { Logger, LogLevel } from '../base/logger.ts';
import { encode } from '../base/values/codec.ts';
import type { Definition } from '../definition/definition.ts';
import { type Ending, INTERRUPTED } from '../model/endings.ts';
import { rowOf } from '../model/next-row.ts';
import { decodePolicy } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { ActiveRuns } from './active-runs.ts';
import type { ExecutionContext } from './context.ts';
import type { LogLine } from './operation-logger.ts';
import { perform } from './perform.ts';
import { performBatch } from './perform-batch.ts';
import type { RunOwner } from './run.ts';
import { Run } from './run.ts';
import type { FromThread, ThreadTask, ToThread } from './thread-protocol.ts';

/** A run as the thread sees it. Log lines and progress go through the worker, so they are stored while the thread computes. */
class ThreadRun extends Run {
  #held = 0;

  constructor(
    owner: RunOwner,
    definition: Definition,
    row: Row,
    private readonly post: (message: FromThread) => void,
  ) {
    super(owner, definition, row);
  }

  override keepLog(line: LogLine): void {
    this.post({ kind: 'keep log', line });
  }

  override settle(ending: Ending): void {
    super.settle(ending);
    this.post({ kind: 'settled', id: this.row.id, ending });
  }

  override progress(value: unknown): Promise<void> {
    this.post({ kind: 'progress', value: encode('progress', value, LIMITS.progressBytes) });
    return Promise.resolve();
  }

  override holdEnding(work: Promise<unknown>): void {
    const count = (change: number): void => {
      this.#held += change;
      this.post({ kind: 'held', count: this.#held });
    };
    count(1);
    super.holdEnding(work.finally(() => count(-1)));
  }
}

/** Performs the runs of a task, and posts their endings. It resolves only once the user's code has settled, since the thread is then given another task. */
export async function performInThread(base: ExecutionContext, { rows: cloned, port }: ThreadTask): Promise<void> {
  const post = (message: FromThread): void => port.postMessage(message);
  const context: ExecutionContext = { ...base, logger: loggerThat(post) };
  const rows = cloned.map(({ policy, ...fields }) => rowOf({ ...fields, policy: decodePolicy(policy) }));
  const definition = context.registry.require(defined(rows[0]).policy.name);
  const over = sharedAbortController();
  const owner: RunOwner = {
    context,
    leaseId: defined(rows[0]?.lease),
    retries: { signal: over.signal },
    runs: new ActiveRuns(),
  };
  const runs = rows.map((row) => new ThreadRun(owner, definition, row, post));
  port.on('message', (told: ToThread) => {
    if (told === 'stopping') owner.isStopping = true;
    else for (const run of runs) run.abort(new OperantError(told.code, told.message), INTERRUPTED);
  });
  await context.store.refreshClock();

  post({ kind: 'started' });
  const [first] = runs as [ThreadRun];
  const endings = runs.length > 1 ? await performBatch(runs) : [await perform(first)];
  await Promise.all(runs.map((run) => run.afterOwnWrites(async () => run.row)));
  await first.overrun;
  // Calls that were not awaited may outlive the attempt, as they may in the worker.
  for (const run of runs) run.onRecorded(run.row);
  post({ kind: 'ended', endings, isVerdict: first.verdict !== undefined && first.verdict === endings[0] });
  over.abort();
}

/** The fields are plain JSON already. */
function loggerThat(post: (message: FromThread) => void): Logger {
  const at =
    (level: LogLevel) =>
    (fields: object, message: string): void =>
      post({ kind: 'log', level, fields, message });
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
