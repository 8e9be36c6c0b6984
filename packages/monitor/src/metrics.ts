import { type App, type OperationRecord, STATES } from '@operant/core';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';

const SECONDS = [0.005, 0.025, 0.1, 0.5, 1, 5, 30, 60, 300, 1800, 3600];
const OUTCOMES = [
  'finished',
  'retrying',
  'failed',
  'postponed',
  'canceled',
  'interrupted',
  'waiting',
  'cleanup',
] as const;

const WITHOUT_HISTORY = { history: false };

const labelsOf = ({ name, queue }: OperationRecord): { name: string; queue: string } => ({ name, queue });

/** What this process does, from its events. They cost nothing until this is called. */
export function measureProcess(app: App): Registry {
  const registry = new Registry();
  const common = { registers: [registry], labelNames: ['name', 'queue'] };
  const lateness = new Histogram({
    ...common,
    buckets: SECONDS,
    name: 'operant_lateness_seconds',
    help: 'From due to started.',
  });
  const runTime = new Histogram({
    ...common,
    buckets: SECONDS,
    name: 'operant_run_seconds',
    help: 'From started to the end of the attempt.',
  });
  const failures = new Counter({
    ...common,
    name: 'operant_failures_total',
    help: 'Failed tries, whether or not a retry follows.',
  });
  const outcomes = new Counter({
    ...common,
    labelNames: ['name', 'queue', 'outcome'],
    name: 'operant_outcomes_total',
    help: 'Endings, by outcome.',
  });
  const timers = new Map<string, () => unknown>();
  app.on(
    'started',
    (record) => {
      lateness.observe(labelsOf(record), (Number(record.startedAt) - Number(record.shouldRunAt)) / 1000);
      timers.set(record.id, runTime.startTimer(labelsOf(record)));
      // A run whose claim was lost has no ending here. The oldest timers make room.
      if (timers.size > 50_000) timers.delete(timers.keys().next().value as string);
    },
    WITHOUT_HISTORY,
  );
  for (const outcome of OUTCOMES) {
    app.on(
      outcome,
      (record) => {
        // These two also fire for operations that were not running.
        if ((outcome === 'waiting' || outcome === 'cleanup') && !timers.has(record.id)) return;
        outcomes.inc({ ...labelsOf(record), outcome });
        if (outcome === 'retrying' || outcome === 'failed') failures.inc(labelsOf(record));
        timers.get(record.id)?.();
        timers.delete(record.id);
      },
      WITHOUT_HISTORY,
    );
  }
  return registry;
}

/** What the store holds now. Every process gives the same. An outage shows as `operant_store_up 0`. */
export async function measureStore(app: App): Promise<Registry> {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name: `operant_${name}`, help, labelNames, registers: [registry] });
  const read = await Promise.all([app.status(), app.queues.list()]).catch(() => undefined);
  gauge('store_up', 'Whether the store answered.').set(read ? 1 : 0);
  if (!read) return registry;
  const [status, queues] = read;
  const operations = gauge('operations', 'Operations in the store.', 'state', 'name', 'queue');
  for (const { name, queue, counts } of status.classes)
    for (const state of STATES) operations.set({ state, name, queue }, counts[state]);
  const oldest = gauge('oldest_due_seconds', 'How long the oldest due operation has waited.', 'queue');
  for (const { name, oldestDueAge } of queues) oldest.set({ queue: name }, (oldestDueAge ?? 0) / 1000);
  gauge('last_pass_timestamp_seconds', 'When an Operator last passed.').set(Number(status.lastPassAt) / 1000);
  gauge('operators', 'Live Operators.').set(status.operators.length);
  gauge('workers', 'Live workers.').set(status.workers.length);
  return registry;
}
