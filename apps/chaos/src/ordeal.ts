import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder } from '@operant/servers';
import { type App, createOperant } from 'operant';
import { type Audit, audit } from './audit.ts';
import type { Backend } from './backends.ts';
import { faultsOf, LEASE_MS } from './faults.ts';
import { auditFlowControl, FLOW_CONTROLLED, type FlowControlAudit, produceControlled } from './flow-control.ts';
import { insist } from './insist.ts';
import { readLogs } from './log.ts';
import { Member } from './member.ts';
import { type Orders, produce, ticksOf, wrongTicks } from './producer.ts';
import type { FlowAudit } from './workflows.ts';
import { auditFlows, PARTS, produceFlow } from './workflows.ts';
import { operations, Tick } from './workload.ts';

const SLOTS = 20;
const OPERATIONS_FOR_EACH_FLOW = 50;
const OPERATIONS_FOR_EACH_CONTROLLED = 20;
const BETWEEN_FAULTS_MS = 700;
/** With no progress for this long, what is left counts as stranded. */
const PATIENCE_MS = 30_000;

export interface Plan {
  readonly operations: number;
  readonly faults: number;
  readonly recovery: boolean;
  chance(): number;
}

export interface Outcome extends Audit, FlowAudit, FlowControlAudit {
  readonly faults: Record<string, number>;
  readonly flows: number;
  /** How many there were of each class in `flow-control.ts`. */
  readonly controlled: number;
  /** Not ended in the store at the end. */
  readonly stranded: number;
  /** Seconds for which a schedule made no operation, or several. */
  readonly wrongTicks: number;
  /** A worker's slots for each fault that could interrupt its runs. */
  readonly repeatsAllowed: number;
  readonly ownExits: number;
}

/** Two Operators and four workers get through the operations while faults are dealt. */
export async function ordeal(backend: Backend, plan: Plan): Promise<Outcome> {
  const logs = scratchFolder();
  const env = {
    CHAOS_ADDRESSES: JSON.stringify({ store: backend.store, transport: backend.transport }),
    CHAOS_LOGS: logs,
    CHAOS_LEASE: `${LEASE_MS}ms`,
  };
  const producer = createOperant({
    store: backend.store,
    transport: backend.transport,
    acceptDataLoss: true,
    operations,
  });
  await producer.migrate();
  await producer.repeat(Tick, { cron: '* * * * * *', missed: 'all' });
  // An Operator whose lease is a day waits that long before it takes anything back.
  const operators = [1, 2].map(() => new Member(['operator'], plan.recovery ? env : { ...env, CHAOS_LEASE: '1 day' }));
  // The first has an Operator of its own, which hands it jobs in memory.
  const commands = [plan.recovery ? 'start' : 'worker', 'worker', 'worker', 'worker'];
  const workers = commands.map((command) => new Member([command, '--concurrency', `${SLOTS}`], env));
  const members = [...operators, ...workers];
  await Promise.all(members.map((member) => member.started));

  const deck = faultsOf({ backend, operators, workers, chance: plan.chance });
  const dealt: Record<string, number> = {};
  const orders: Orders = { dueAt: [], after: new Map() };
  const unfinished: Promise<unknown>[] = [];
  let [repeatsAllowed, flows, controlled] = [0, 0, 0];
  let producingInOrder = Promise.resolve();
  for (let turn = 0; turn < plan.faults; turn++) {
    // Each fault falls on work that is being scheduled, queued and run.
    const upTo = Math.round((plan.operations * (turn + 1)) / plan.faults);
    unfinished.push(produce(producer, orders, upTo));
    while (flows < upTo / OPERATIONS_FOR_EACH_FLOW) unfinished.push(produceFlow(producer, flows++));
    const range = [controlled, Math.floor(upTo / OPERATIONS_FOR_EACH_CONTROLLED)] as const;
    producingInOrder = producingInOrder.then(() => produceControlled(producer, ...range));
    controlled = range[1];
    await sleep(plan.chance() * BETWEEN_FAULTS_MS);
    const fault = deck[turn % deck.length] as (typeof deck)[number];
    await fault.inflict((ending) => unfinished.push(ending));
    dealt[fault.name] = (dealt[fault.name] ?? 0) + 1;
    if (fault.interruptsRuns) repeatsAllowed += SLOTS;
    await sleep(BETWEEN_FAULTS_MS / 2);
  }
  await Promise.all([...unfinished, producingInOrder]);

  await insist(() => producer.unrepeat(Tick));
  const all =
    plan.operations +
    flows * (1 + PARTS) +
    controlled * FLOW_CONTROLLED.length +
    Object.values(await insist(() => producer.counts({ name: Tick }))).reduce((sum, count) => sum + count);
  const stranded = all - (await awaitEnded(producer, all));
  if (stranded > 0) console.error('Not ended:', await insist(() => describeUnfinished(producer)));
  const ticks = await insist(() => ticksOf(producer));
  await Promise.all([producer.close(), ...members.map((member) => member.retire())]);
  const entries = readLogs(logs);
  rmSync(logs, { recursive: true });
  return {
    ...audit(entries, orders),
    ...auditFlows(entries, flows),
    ...auditFlowControl(entries, controlled),
    flows,
    controlled,
    faults: dealt,
    stranded,
    wrongTicks: wrongTicks(ticks),
    repeatsAllowed,
    ownExits: members.reduce((sum, member) => sum + member.ownExits, 0),
  };
}

async function awaitEnded(app: App, all: number): Promise<number> {
  let finished = 0;
  for (let movedAt = Date.now(); finished < all && Date.now() - movedAt < PATIENCE_MS; await sleep(500)) {
    const now = await app.counts().then(
      (counts) => counts.finished + counts.failed,
      () => finished,
    );
    if (now > finished) [finished, movedAt] = [now, Date.now()];
  }
  return finished;
}

/** How many operations there are of each class, state and reason, which shows where a failed run got stuck. */
async function describeUnfinished(app: App): Promise<Record<string, number>> {
  const { items } = await app.list({ state: ['scheduled', 'waiting', 'queued', 'running'], limit: 1000 });
  const counts: Record<string, number> = {};
  for (const { name, state, reason } of items) {
    const kind = `${name}, ${state}: ${reason}`;
    counts[kind] = (counts[kind] ?? 0) + 1;
  }
  return counts;
}
