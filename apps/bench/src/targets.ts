import type { Entry, Target } from './lineup.ts';

const NAMES = { operant: 'Operant', bullmq: 'BullMQ' } as const;

/** Empty operations. Each peer appears at its best, and for those on PostgreSQL the concurrency is how many they fetch at once. */
export function throughputTargets(count: number): Target[] {
  const at = (system: keyof typeof NAMES, concurrency: number): Entry => ({
    label: `${NAMES[system]}, concurrency ${concurrency}`,
    system,
    concurrency,
    count,
  });
  const [redis, bullmq] = [at('operant', 100), at('bullmq', 100)];
  const bee: Entry = { label: 'bee-queue', system: 'bee-queue', concurrency: 500, count };
  const graphile: Entry = {
    label: 'graphile-worker',
    system: 'graphile-worker',
    backend: 'postgres-alone',
    concurrency: 2000,
    count,
  };
  const boss: Entry = { ...graphile, label: 'pg-boss', system: 'pg-boss', concurrency: 5000 };
  const postgres: Entry = {
    ...redis,
    label: 'Operant on PostgreSQL and Redis',
    backend: 'postgres',
    concurrency: 1000,
  };
  const alone: Entry = { ...postgres, label: 'Operant on PostgreSQL alone', backend: 'postgres-alone' };
  const half = (entry: Entry): Entry => ({ ...entry, count: count / 2 });
  const sqlite: Entry = { ...redis, label: 'Operant on SQLite', backend: 'sqlite' };
  const plain: Entry = { ...bullmq, label: 'BullMQ, jobs with no delay', undelayed: true };
  const using = (feature: Entry['feature'], work: string): Target => ({
    work,
    ours: { ...redis, label: `Operant, ${work.toLowerCase()}`, feature },
    others: [plain],
    goal: 1.5,
  });
  return [
    { work: 'Redis', ours: redis, others: [bullmq, plain, bee, graphile, boss], goal: 2 },
    { work: 'Redis, half as many', ours: half(redis), others: [bee, graphile, boss].map(half), goal: 2 },
    { work: 'Concurrency 1', ours: at('operant', 1), others: [at('bullmq', 1)], goal: 2 },
    { work: 'PostgreSQL and Redis', ours: postgres, others: [graphile], goal: 1 },
    { work: 'PostgreSQL alone', ours: alone, others: [graphile], goal: 1.25 },
    { work: 'SQLite', ours: sqlite, others: [bullmq], goal: 2 },
    using('keys', 'With keys'),

    using('fan-in', 'With one dependant for each 999'),
    using('pairs', 'With every second one a dependant'),
    {
      work: 'Ten times as many',
      ours: { ...redis, label: 'Operant, ten times as many', count: count * 10 },
      others: [redis],
      goal: 0.85,
    },
  ];
}

/** Other shapes of work, and single calls, beside BullMQ on Redis. */
export function callTargets(count: number): Target[] {
  const beside = (
    work: string,
    trial: Omit<Entry, 'system' | 'label'>,
    goal: number,
    lowerIsBetter = false,
  ): Target => {
    const [ours, theirs] = (['operant', 'bullmq'] as const).map((system) => ({
      ...trial,
      system,
      label: `${NAMES[system]}: ${work.toLowerCase()}`,
    })) as [Entry, Entry];
    return { work, ours, others: [theirs], goal, lowerIsBetter };
  };
  const lateness: Entry = {
    label: 'Operant: lateness, p99 in ms',
    system: 'operant',
    measure: 'lateness',
    concurrency: 100,
    count: count / 20,
  };
  return [
    beside('Scheduling in bulk', { measure: 'bulk', concurrency: 0, count: count / 2 }, 5),
    beside('1,000 calls at once', { measure: 'parallel', concurrency: 0, count: count / 2 }, 3),
    beside('One call at a time', { measure: 'serial', concurrency: 0, count: count / 10 }, 1),
    beside('Runs of 10 ms, concurrency 500', { awaitMs: 10, concurrency: 500, count: count / 2 }, 3),
    beside('Payloads of 10,000 bytes', { payloadBytes: 10_000, concurrency: 100, count: count / 10 }, 2),
    { work: 'Lateness, p99 in ms', ours: lateness, others: [], goal: 25, lowerIsBetter: true },
    beside('Bytes for each scheduled', { measure: 'bytes', concurrency: 0, count: count / 2 }, 1, true),
  ];
}

/** Single calls at 200 a second, with runs of 20 ms. Each figure is a cost, so less is better. */
export function everydayTargets(count: number): Target[] {
  const on = (backend: Entry['backend'], system: Entry['system'], label: string): Entry => ({
    label,
    system,
    backend,
    measure: 'everyday',
    concurrency: 25,
    awaitMs: 20,
    count: 4 * Math.ceil(count / 200),
  });
  const beside = (ours: Entry, theirs: Entry, goals: Record<string, number>): Target[] =>
    Object.entries(goals).map(([figure, goal]) => ({
      work: `${ours.label}: ${figure}`,
      ours,
      others: [theirs],
      goal,
      figure,
      lowerIsBetter: true,
    }));
  const apart = (entry: Entry): Entry => ({ ...entry, label: `${entry.label}, apart`, isApart: true });
  const [postgres, graphile] = [
    on('postgres-alone', 'operant', 'Operant on PostgreSQL alone'),
    on('postgres-alone', 'graphile-worker', 'graphile-worker'),
  ];
  const [redis, bullmq] = [on('redis', 'operant', 'Operant on Redis'), on('redis', 'bullmq', 'BullMQ')];
  return [
    ...beside(postgres, graphile, { server: 1, node: 1.2, start: 1.2, wal: 2 }),
    ...beside(apart(postgres), graphile, { server: 1.3, node: 1.7, start: 1.7 }),
    ...beside(redis, bullmq, { server: 0.9, node: 1.2, start: 1.5 }),
    ...beside(apart(redis), bullmq, { server: 1.6, node: 2, start: 2.5 }),
  ];
}

/** A workflow of three empty steps. */
export function workflowTargets(count: number): Target[] {
  const ours: Entry = {
    label: 'Operant on PostgreSQL alone',
    system: 'operant',
    backend: 'postgres-alone',
    feature: 'steps',
    concurrency: 100,
    count: count / 10,
  };
  const others: Entry[] = [
    { ...ours, label: 'DBOS', system: 'dbos' },
    { ...ours, label: 'OpenWorkflow', system: 'openworkflow', concurrency: 500, count: count / 40 },
  ];
  const withUndos: Entry = { ...ours, label: `${ours.label}, with undos`, feature: 'undos' };
  return [
    { work: 'Three steps', ours, others, goal: 10 },
    { work: 'Three steps, each with an undo', ours: withUndos, others, goal: 6 },
  ];
}

/** Ordered work, and work that is limited by tenant, beside GroupMQ on Redis. */
export function groupTargets(count: number): Target[] {
  return [20, 1000, 10_000].flatMap((tenants) => {
    const trial = { feature: 'ordered', concurrency: 100, count, tenants } as const;
    const groupmq: Entry = { ...trial, label: `GroupMQ, ${tenants} groups`, system: 'groupmq' };
    return (['ordered', 'limits'] as const).map((feature): Target => {
      const label = `Operant, ${feature}, ${tenants} groups`;
      return {
        work: label,
        ours: { ...trial, label, system: 'operant', feature, concurrency: 1000 },
        others: [groupmq],
        goal: 2,
      };
    });
  });
}

/** Batches, strict order and limits, against the plain rate of each store. */
export function flowControlTargets(count: number): Target[] {
  const boss: Entry = {
    label: 'pg-boss, batches of 500',
    system: 'pg-boss',
    backend: 'postgres-alone',
    concurrency: 500,
    count,
  };
  return (['redis', 'postgres-alone', 'sqlite'] as const).flatMap((backend): Target[] => {
    const plain: Entry = {
      label: `${backend}: plain`,
      system: 'operant',
      backend,
      concurrency: backend === 'sqlite' ? 100 : 1000,
      count,
    };
    const [batches, ...limited] = (['batches', 'ordered', 'limits', 'stacked'] as const).map((feature) => ({
      ...plain,
      label: `${backend}: ${feature}`,
      feature,
      concurrency: feature === 'batches' ? 4 : 1000,
    })) as [Entry, Entry, ...Entry[]];
    const target = (ours: Entry, other: Entry, goal: number): Target => ({
      work: ours.label,
      ours,
      others: [other],
      goal,
    });
    const onEach = [target(batches, plain, 1), ...limited.map((ours) => target(ours, plain, 0.7))];
    const manyGroups = { ...limited[0], label: `${backend}: ordered, each in a group of its own`, tenants: count };
    return backend === 'redis' ? [...onEach, target(batches, boss, 2), target(manyGroups, plain, 0.25)] : onEach;
  });
}

/** What the statistics take from the rate of a backlog. */
export function statsTargets(count: number): Target[] {
  const ours: Entry = { label: 'Operant on Redis', system: 'operant', concurrency: 100, count };
  return [
    { work: 'With statistics', ours, others: [{ ...ours, label: 'The same without', withoutStats: true }], goal: 0.97 },
  ];
}
