import { requireById } from '../control/actions.ts';
import type { Definition } from '../definition/definition.ts';
import { OperantError } from '../errors.ts';
import { resultOf } from '../inspection/result.ts';
import { retakeKey } from '../keys/revival.ts';
import { limiterOf } from '../limits/limiter.ts';
import type { Runtime } from '../runtime.ts';
import { toRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import { awaitsOthers } from '../state/ties.ts';
import { create, type Draft, enqueue, reschedule, retry } from '../state/transitions.ts';
import { insertRow, updateRow } from '../store/writes.ts';
import { Lazy } from '../time/waiting.ts';
import { forgetJob, newJob, recordJob } from '../transport/jobs.ts';
import { inFreshContext } from './fresh-context.ts';
import { callHook, hasHook } from './hook.ts';
import { refuse } from './refusal.ts';
import { DEFAULT_GRACE, Runner } from './runner.ts';

/**
 * Plays Operator and worker for one operation. It is stored as queued in a job that is never sent,
 * so if this process dies it is recovered like any other.
 */
export class Foreground {
  readonly #runner: Lazy<Runner>;
  #closed = false;

  constructor(private readonly runtime: Runtime) {
    this.#runner = new Lazy(() => inFreshContext(() => Runner.start(runtime, () => ({ role: 'foreground' }))));
  }

  /** The caller is told of a failure and decides what follows, so there is one try. */
  runNew(caller: Runtime, definition: Definition, draft: Draft): Promise<unknown> {
    return this.#start(caller, definition, undefined, (now) =>
      create({ ...draft, policy: { ...draft.policy, tries: 1 } }, now),
    );
  }

  /** One that is stored already keeps its tries. If it has failed or was canceled, it starts afresh. */
  async runStored(caller: Runtime, id: string): Promise<unknown> {
    const row = await requireById(this.runtime, id);
    if (row.state === 'running' || row.state === 'finished' || awaitsOthers(row.ties)) throw wrongState(row);
    const definition = (await this.runtime.registry.discover()).require(row.policy.name);
    return this.#start(
      caller,
      definition,
      row,
      (now) => retry(row, now) ?? (reschedule(row, Math.min(row.shouldRunAt, now)) as Row),
    );
  }

  stop(): Promise<void> {
    return this.#runner.reset((runner) => runner.stop(DEFAULT_GRACE));
  }

  /** Follows `stop`, once the workers have stopped: their last runs may have called `dispatchNow` again. */
  close(): Promise<void> {
    this.#closed = true;
    return this.#runner.reset((runner) => runner.stop(0));
  }

  async #start(
    caller: Runtime,
    definition: Definition,
    before: Row | undefined,
    makeDue: (now: number) => Row,
  ): Promise<unknown> {
    const client = await this.runtime.client();
    const runner = this.#closed ? undefined : await this.#runner.get();
    if (!runner || this.#closed) throw new OperantError('CLOSED', 'The app is closing, so it runs nothing more.');
    // It was stopped while it was starting.
    if (runner !== this.#runner.value) return this.#start(caller, definition, before, makeDue);
    runner.injector.builderOf(definition);
    return runner.work.add(this.#run(caller, runner, definition, before, makeDue(client.clock.now())));
  }

  /** The first write goes through the caller's runtime, which has a fence if the caller is a run. */
  async #run(
    caller: Runtime,
    runner: Runner,
    definition: Definition,
    before: Row | undefined,
    due: Row,
  ): Promise<unknown> {
    const { client } = runner;
    const now = client.clock.now();
    const job = newJob([due], now);
    const queued = enqueue(due, job.id, now);
    const write = before ? updateRow(before, queued) : insertRow(queued);
    const key = before?.finishedAt === null ? [] : await retakeKey(this.runtime, client, queued);
    if (key instanceof OperantError) throw key;
    if (!(await (await caller.client()).commit([write, ...key, recordJob(job, now + this.runtime.settings.lease)]))) {
      if (before) return this.runStored(caller, due.id);
      // A new row that exists is this call's own, whose reply was lost. Otherwise it lost the race for its key.
      if (!(await client.readOne(due.id))) return this.#run(caller, runner, definition, before, due);
    }
    if (!before) this.runtime.events.emit('scheduled', due);

    const refusal = hasHook(definition) ? await callHook(runner, definition, queued) : undefined;
    const forget = (): void => void runner.work.add(client.commit([forgetJob(job)]));
    if (refusal) {
      const refused = await refuse(runner, queued, refusal, 0);
      forget();
      return outcomeOf(queued, refused ?? (await client.readOne(queued.id)), undefined);
    }
    this.runtime.events.emit('queued', queued);

    if (queued.ties?.line !== undefined) await limiterOf(this.runtime).admitHere(queued);
    const run = runner.open(definition, queued);
    try {
      const claimed = await run.claim(job.id);
      forget();
      const ended = claimed && (await run.record(await runner.execute(run, claimed)));
      return outcomeOf(queued, ended ?? (await client.readOne(queued.id)), run.cause);
    } finally {
      runner.runs.delete(run);
    }
  }
}

function wrongState({ id, state, ties }: Row): OperantError {
  return new OperantError(
    'WRONG_STATE',
    `${id} ${awaitsOthers(ties) ? 'awaits its dependencies' : `is ${state}`}, so it cannot be run now.`,
    { ids: [id] },
  );
}

function outcomeOf({ id, policy, failures }: Row, row: Row | undefined, cause: unknown): unknown {
  if (!row || row.finishedAt !== null) return resultOf(id, row && toRecord(row), cause);
  if (row.failures > failures) return resultOf(id, { ...toRecord(row), state: 'failed' }, cause);
  const { reason, shouldRunAt } = toRecord(row);
  const message = `${policy.name} (${id}) is left to the workers, due ${shouldRunAt.toISOString()}. ${reason ?? 'It was postponed.'}`;
  throw new OperantError('OPERATION_POSTPONED', message, { ids: [id] });
}
