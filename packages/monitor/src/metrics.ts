import { type App, ATTENTION_LEVELS, noCounts, type OperationRecord, STATES } from '@operant/core';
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

export type Labels = { name: string; queue: string };

const labelsOf = ({ name, queue }: Pick<OperationRecord, 'name' | 'queue'>): Labels => ({ name, queue });

export interface ProcessMetrics {
  readonly registry: Registry;
  /** Starts the series of a class in a queue at 0. Prometheus's `increase()` misses the rise with which a series appears. */
  start(labels: Labels): void;
}

/** What this process does, from its events. They cost nothing until this is called. */
export function measureProcess(app: App): ProcessMetrics {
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
  const started = new Set<string>();
  const start = (labels: Labels): void => {
    const key = `${labels.queue} ${labels.name}`;
    if (started.has(key)) return;
    started.add(key);
    for (const histogram of [lateness, runTime]) histogram.zero(labels);
    failures.inc(labels, 0);
    for (const outcome of OUTCOMES) outcomes.inc({ ...labels, outcome }, 0);
  };
  const timers = new Map<string, () => unknown>();
  app.on(
    'started',
    (record) => {
      start(labelsOf(record));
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
  return { registry, start };
}

/** What the store holds now. Every process gives the same. An outage shows as `operant_store_up 0`. */
export async function measureStore(
  app: App,
  own: readonly Labels[],
  onClass: ProcessMetrics['start'],
): Promise<Registry> {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name: `operant_${name}`, help, labelNames, registers: [registry] });
  const read = await Promise.all([app.status(), app.queues.list(), app.attention()]).catch(() => undefined);
  gauge('store_up', 'Whether the store answered.').set(read ? 1 : 0);
  if (!read) return registry;
  const [status, queues, attention] = read;
  const operations = gauge('operations', 'Operations in the store.', 'state', 'name', 'queue');
  for (const { name, queue, counts } of [
    ...own.map((labels) => ({ ...labels, counts: noCounts() })),
    ...status.classes,
  ]) {
    onClass({ name, queue });
    for (const state of STATES) operations.set({ state, name, queue }, counts[state]);
  }
  const oldest = gauge('oldest_due_seconds', 'How long the oldest due operation has waited.', 'queue');
  for (const { queue } of own) oldest.set({ queue }, 0);
  for (const { name, oldestDueAge } of queues) oldest.set({ queue: name }, (oldestDueAge ?? 0) / 1000);
  gauge('last_pass_timestamp_seconds', 'When an Operator last passed.').set(Number(status.lastPassAt) / 1000);
  const items = gauge('attention', 'Items that need attention.', 'kind', 'level');
  const affected = gauge('attention_operations', 'How many operations or schedules those are about.', 'kind', 'level');
  const age = gauge('attention_seconds', 'How long the oldest of those has lasted.', 'kind', 'level');
  for (const [kind, level] of Object.entries(ATTENTION_LEVELS)) {
    const ofKind = attention.filter((item) => item.kind === kind);
    items.set({ kind, level }, ofKind.length);
    affected.set(
      { kind, level },
      ofKind.reduce((sum, { count }) => sum + count, 0),
    );
    age.set({ kind, level }, Math.max(0, ...ofKind.map(({ since }) => Number(status.now) - Number(since))) / 1000);
  }
  gauge('operators', 'Live Operators.').set(status.operators.length);
  gauge('workers', 'Live workers.').set(status.workers.length);
  return registry;
}
