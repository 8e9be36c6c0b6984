import type { Service } from '../../base/async/app-lifetime.ts';
import { inFreshContext } from '../../base/async/fresh-context.ts';
import { Lazy } from '../../base/async/lazy.ts';
import { defined, OperantError } from '../../base/errors.ts';
import type { Connections } from '../../commit/connections.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Definition } from '../../definition/definition.ts';
import type { Registry } from '../../definition/registry.ts';
import type { ExecutionContext, ServiceDependencies } from '../../execution/context.ts';
import { callHook, hasHook } from '../../execution/hook.ts';
import { runOperations } from '../../execution/pipeline.ts';
import { recordHookRefusal } from '../../execution/record.ts';
import type { Run } from '../../execution/run.ts';
import { DEFAULT_GRACE, Runner } from '../../execution/runner.ts';
import { startThreads } from '../../execution/thread-trip.ts';
import { forgetJob, newJob, type QueuedJob, recordJob } from '../../jobs/job-entries.ts';
import { isBlocked, NO_FEATURE_STATE } from '../../model/feature-state.ts';
import { toRecord } from '../../model/record.ts';
import { endingAs, groupLaneOf, hasEnded, owesUndos, type Row, waitOf } from '../../model/row.ts';
import { create, type Draft, enqueue, reschedule, retry } from '../../model/transitions.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import { insertRow, updateRow } from '../../ports/writes.ts';
import { requireById } from '../control/actions.ts';
import { resultOf } from '../inspection/result.ts';

/**
 * `dispatchNow` and `runNow`: does the work of the Operator and of a worker for one operation, in the calling process.
 * The operation is stored as queued in a job that is never sent, so if this process dies it is recovered like any other.
 * Each call names its connections, which have a fence if a run makes the call.
 */
export class InlineRunner implements Service {
  readonly #runner: Lazy<Runner>;
  #isClosed = false;

  constructor(
    openContext: ServiceDependencies['openContext'],
    private readonly registry: Registry,
  ) {
    const start = async (): Promise<Runner> =>
      Runner.start(await openContext(() => false), () => ({ role: 'foreground' }));
    // Its timers outlive the request that made the first call, and must not keep that request's async context.
    this.#runner = new Lazy(() => inFreshContext(start));
  }

  /** The caller is told of a failure and decides what follows, so there is one try. */
  runNew(connections: Connections, definition: Definition, draft: Draft): Promise<unknown> {
    const once = { ...draft, policy: { ...draft.policy, tries: 1 } };
    return this.#start(connections, definition, undefined, (now, features) => features.onCreate(create(once, now)));
  }

  /** A stored operation keeps its tries. If it has failed or was canceled, it starts afresh. */
  async runStored(connections: Connections, id: string): Promise<unknown> {
    const row = await requireById(connections, id);
    if (row.state === 'running' || row.state === 'finished' || isBlocked(row.features)) throw wrongState(row);
    if (owesUndos(row))
      throw new OperantError('WRONG_STATE', `${row.id} owes an undo. Use retry(), which does that first.`, {
        ids: [row.id],
      });
    const definition = (await this.registry.discover()).require(row.policy.name);
    const makeDue = (now: number): Row => retry(row, now) ?? defined(reschedule(row, Math.min(row.shouldRunAt, now)));
    return this.#start(connections, definition, row, makeDue);
  }

  stop(): Promise<void> {
    return this.#runner.reset((runner) => runner.stop(DEFAULT_GRACE));
  }

  /** Follows `stop`, once the workers have stopped, because their last runs may have called `dispatchNow` again. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.#runner.reset((runner) => runner.stop(0));
  }

  async #start(
    connections: Connections,
    definition: Definition,
    stored: Row | undefined,
    makeDue: (now: number, features: FeatureSet) => Row,
  ): Promise<unknown> {
    const store = await connections.store();
    const runner = this.#isClosed ? undefined : await this.#runner.get();
    if (!runner || this.#isClosed) throw new OperantError('CLOSED', 'The app is closing, so it runs nothing more.');
    // The runner was stopped while it was starting.
    if (runner !== this.#runner.value) return this.#start(connections, definition, stored, makeDue);
    runner.context.injector.builderOf(definition);
    if (definition.threadFile) await startThreads(runner.context);
    const due = makeDue(store.clock.now(), runner.context.features);
    const queueAndRun = async (): Promise<unknown> => {
      const queued = await queueInline(store, runner.context, stored, due);
      if (!queued) return this.runStored(connections, due.id);
      const { row, cause } = await runQueued(runner, definition, queued);
      // The caller may be a script, with no worker to do the cleanup.
      if (row?.features?.cleanup && row.reasonCode === 'resumed') await cleanUpInline(store, runner, definition, row);
      return outcomeOf(due, row, cause);
    };
    return runner.work.add(queueAndRun());
  }
}

/** Makes the first attempt of a cleanup, unless a worker gets there first. After a fault, the cleanup is left to the workers. */
async function cleanUpInline(store: StoreGateway, runner: Runner, definition: Definition, row: Row): Promise<void> {
  try {
    const queued = await queueInline(store, runner.context, row, row);
    if (queued) await runQueued(runner, definition, queued);
  } catch {
    runner.context.logger.debug({ id: row.id }, 'A cleanup was left to the workers.');
  }
}

/** Stores the row as queued. Resolves to undefined if `stored` has changed since it was read. */
async function queueInline(
  store: StoreGateway,
  { features, events, leaseMs }: ExecutionContext,
  stored: Row | undefined,
  due: Row,
): Promise<QueuedJob | undefined> {
  for (;;) {
    const now = store.clock.now();
    const job = newJob([due], now);
    const queued = enqueue(due, job.id, now);
    const isRelease = stored?.state === 'held';
    const isPending = stored && !hasEnded(stored.state) && !isRelease;
    const writes = isPending ? [] : await features.beforeActivation(queued, { isRelease });
    if (writes instanceof OperantError) throw writes;
    const write = stored ? updateRow(stored, queued) : insertRow(queued);
    const won = await store.commit([write, ...writes, recordJob(job, now + leaseMs)]);
    if (stored) return won ? { job, members: [queued] } : undefined;
    // A new row that exists is this call's own, whose reply was lost. If it does not exist, a feature's write lost a race.
    if (!won && !(await store.readOne(due.id))) continue;
    events.emit('scheduled', due);
    return { job, members: [queued] };
  }
}

/** The operation as it is after an attempt, and what that threw. */
interface Attempted {
  readonly row: Row | undefined;
  readonly cause: unknown;
}

/** Calls the hook, waits for a permit if the operation needs one, and takes it through the pipeline. */
async function runQueued(runner: Runner, definition: Definition, { job, members }: QueuedJob): Promise<Attempted> {
  const { context } = runner;
  const { store, limiter, events } = context;
  const queued = defined(members[0]);
  const dropJob = (): undefined => void runner.work.add(store.commit([forgetJob(job)]));
  const conclude = async (ended: Row | undefined, cause?: unknown): Promise<Attempted> => ({
    row: ended ?? (await store.readOne(queued.id)),
    cause,
  });

  const refusal = hasHook(definition) ? await callHook(context, definition, queued) : undefined;
  if (refusal) {
    const refused = await recordHookRefusal(context, queued, refusal, 0);
    dropJob();
    return conclude(refused);
  }
  events.emit('queued', queued);

  const lane = groupLaneOf(queued);
  // With no permit it goes to its lane, and the claim below loses.
  if (lane !== undefined)
    await limiter.report(lane, (report) => Object.assign(report, { inline: [...report.inline, queued] }).check());
  const toRun = [queued];
  let attempt: { run: Run; recorded: Promise<Row | undefined> } | undefined;
  await runOperations(runner, definition, {
    next: () => toRun.pop(),
    onClaimed: () => {
      if (limiter.countsStarts(queued)) void limiter.check(queued);
      return dropJob();
    },
    onNotClaimed: (_, lockError) => {
      // The job's entry then stays, by which recovery finds the operation.
      if (lockError) throw lockError;
      dropJob();
    },
    onPerformed: (run, recorded) => {
      attempt = { run, recorded };
    },
  });
  const ended = await attempt?.recorded;
  if (attempt) void limiter.check(queued);
  return conclude(ended, attempt?.run.cause);
}

function wrongState({ id, state, features }: Row): OperantError {
  const message = `${id} ${isBlocked(features) ? 'awaits its dependencies' : `is ${state}`}, so it cannot be run now.`;
  return new OperantError('WRONG_STATE', message, { ids: [id] });
}

/** Gives the result, or throws why there is none. `row` is the operation as it is now. */
function outcomeOf({ id, policy, errorCount }: Row, row: Row | undefined, cause: unknown): unknown {
  if (!row || row.finishedAt !== null) return resultOf(id, row && toRecord(row), cause);
  const { cleanup } = row.features ?? NO_FEATURE_STATE;
  if (cleanup && endingAs(row))
    return resultOf(id, { ...toRecord(row), state: cleanup.outcome, reason: cleanup.reason ?? null }, cause);
  if (row.errorCount > errorCount) return resultOf(id, { ...toRecord(row), state: 'failed' }, cause);
  const { reason, shouldRunAt } = toRecord(row);
  const message = `${policy.name} (${id}) is left to the workers${waitOf(row) ? '' : `, due ${shouldRunAt.toISOString()}`}. ${reason ?? 'It was postponed.'}`;
  throw new OperantError('OPERATION_POSTPONED', message, { ids: [id] });
}
