import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder } from '@operant/servers';
import { type App, createOperant, OperantError } from 'operant';
import { type Audit, audit } from './audit.ts';
import type { Backend } from './backends.ts';
import { faultsOf, LEASE_MS } from './faults.ts';
import { Member } from './member.ts';
import { Work } from './workload.ts';

const SLOTS = 20;
const BETWEEN_FAULTS_MS = 700;
/** With no progress for this long, what is left counts as stranded. */
const PATIENCE_MS = 30_000;

export interface Plan {
  readonly operations: number;
  readonly faults: number;
  readonly recovery: boolean;
  chance(): number;
}

export interface Outcome extends Audit {
  readonly faults: Record<string, number>;
  /** Not finished in the store at the end. */
  readonly stranded: number;
  /** A worker's slots for each fault that could interrupt its runs. */
  readonly repeatsAllowed: number;
  readonly ownExits: number;
}

/** Two Operators and four workers get through the operations while faults are dealt. */
export async function ordeal(backend: Backend, plan: Plan): Promise<Outcome> {
  const logs = scratchFolder();
  const env = {
    OPERANT_STORE: backend.store,
    OPERANT_TRANSPORT: backend.transport,
    CHAOS_LOGS: logs,
    CHAOS_LEASE: `${LEASE_MS}ms`,
  };
  const producer = createOperant({ store: backend.store, transport: backend.transport, operations: [Work] });
  await producer.migrate();
  // An Operator whose lease is a day waits that long before it takes anything back.
  const operators = [1, 2].map(() => new Member(['operator'], plan.recovery ? env : { ...env, CHAOS_LEASE: '1 day' }));
  const workers = [1, 2, 3, 4].map(() => new Member(['worker', '--concurrency', `${SLOTS}`], env));
  const members = [...operators, ...workers];
  await Promise.all(members.map((member) => member.started));

  const deck = faultsOf({ backend, operators, workers, chance: plan.chance });
  const dealt: Record<string, number> = {};
  const dueAt: number[] = [];
  const unfinished: Promise<unknown>[] = [];
  let repeatsAllowed = 0;
  for (let turn = 0; turn < plan.faults; turn++) {
    // Each fault falls on work that is being scheduled, queued and run.
    const upTo = Math.round((plan.operations * (turn + 1)) / plan.faults);
    unfinished.push(produce(producer, dueAt, upTo));
    await sleep(plan.chance() * BETWEEN_FAULTS_MS);
    const fault = deck[turn % deck.length] as (typeof deck)[number];
    await fault.inflict((ending) => unfinished.push(ending));
    dealt[fault.name] = (dealt[fault.name] ?? 0) + 1;
    if (fault.interruptsRuns) repeatsAllowed += SLOTS;
    await sleep(BETWEEN_FAULTS_MS / 2);
  }
  await Promise.all(unfinished);

  const stranded = plan.operations - (await awaitFinished(producer, plan.operations));
  await Promise.all([producer.close(), ...members.map((member) => member.retire())]);
  const found = audit(logs, dueAt);
  rmSync(logs, { recursive: true });
  return {
    ...found,
    faults: dealt,
    stranded,
    repeatsAllowed,
    ownExits: members.reduce((sum, member) => sum + member.ownExits, 0),
  };
}

/** Half are due now, and the rest within two seconds. With ids, a call that failed is safe to repeat. */
async function produce(app: App, dueAt: number[], upTo: number): Promise<void> {
  const items = [];
  for (let n = dueAt.length; n < upTo; n++) {
    dueAt.push(Date.now() + (n % 2) * (n % 2000));
    items.push({ id: `op-${n}`, payload: n, at: new Date(dueAt[n] as number) });
  }
  for (;;) {
    try {
      return void (await app.scheduleMany(Work, items));
    } catch (error) {
      if (!(error instanceof OperantError && error.code === 'UNAVAILABLE')) throw error;
      await sleep(200);
    }
  }
}

async function awaitFinished(app: App, all: number): Promise<number> {
  let finished = 0;
  for (let movedAt = Date.now(); finished < all && Date.now() - movedAt < PATIENCE_MS; await sleep(500)) {
    const now = await app.counts().then(
      (counts) => counts.finished,
      () => finished,
    );
    if (now > finished) [finished, movedAt] = [now, Date.now()];
  }
  return finished;
}
