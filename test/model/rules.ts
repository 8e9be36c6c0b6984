/** What must be true after a model run. Each rule is given all operations, with their plans, records and log entries. */
import { expect } from 'vitest';
import { RATE, TENANT_CONCURRENCY, TRIES } from './workload.ts';

/** How an operation ends whose attempts follow this script, starting after `from` earlier ones. */
function model(script, from = 0) {
  let failures = 0;
  for (let attempts = from + 1; ; attempts++) {
    const action = script[attempts - 1];
    if (!action) return { state: 'finished', attempts };
    if (action === 'cancel') return { state: 'canceled', attempts };
    if (action === 'fail' || (action === 'throw' && ++failures === TRIES)) return { state: 'failed', attempts };
  }
}

/** The most runs that were under way at once. A run that was canceled no longer counts. */
function mostAtOnce(operations) {
  const edges = operations.filter(({ isCanceled }) => !isCanceled).flatMap(({ start, end }) => [...start, ...end]);
  let [running, most] = [0, 0];
  for (const { kind } of edges.sort((a, b) => a.order - b.order)) {
    running += kind === 'start' ? 1 : -1;
    most = Math.max(most, running);
  }
  return most;
}

const groupsOf = (operations, nameOf) =>
  [...new Set(operations.map(nameOf))].map((name) => operations.filter((operation) => nameOf(operation) === name));
const ofClass = (operations, name) => operations.filter(({ record }) => record.name === name);
const hasExpired = ({ record }) => /expired/.test(record.reason);
const lostDependency = ({ record }) => record.errors.some(({ code }) => code === 'DEPENDENCY_FAILED');

export const RULES = {
  'guarantees 1, 2, 5 and 7: each operation ends as its script says, whatever was lost or repeated'(operations) {
    for (const operation of operations) {
      const { record, plan, isCanceled, retriedAfter } = operation;
      if (!plan || isCanceled || hasExpired(operation) || lostDependency(operation)) continue;
      // The stored window counts: a later call with the same key may have kept it.
      if (record.payload.window === 'closed') continue;
      // A key's holder can be given another script between two attempts.
      if (plan.key !== undefined) expect(record.finishedAt, record.id).not.toBeNull();
      else
        expect({ state: record.state, attempts: record.attempts }, record.id).toEqual(model(plan.script, retriedAfter));
      if (record.state === 'finished') expect(record.result).toBe(record.attempts);
    }
  },
  'guarantee 3: run() is called once for each attempt'(operations) {
    for (const { record, start } of operations)
      expect(
        start.map(({ attempt }) => attempt),
        record.id,
      ).toEqual(Array.from({ length: record.attempts }, (_, n) => n + 1));
  },
  'guarantee 4: a canceled attempt writes nothing'(operations, children) {
    for (const { record, isCanceled, canceled } of operations) {
      if (isCanceled) expect([record.state, record.result], record.id).toEqual(['canceled', undefined]);
      for (const { id, attempt } of canceled) expect(children).not.toContain(`${id} ${attempt}`);
    }
  },
  'guarantee 6: nothing starts early'(operations) {
    for (const { start, dueAt } of operations)
      for (const { isEarly, at, id } of start) expect(isEarly || at < dueAt, id).toBe(false);
  },
  'guarantee 8: the hook comes before every run'(operations) {
    for (const { start, hook } of operations)
      for (const { id, attempt, order } of start)
        expect(
          hook.some((call) => call.attempt === attempt && call.order < order),
          id,
        ).toBe(true);
  },
  'guarantee 9: a payload arrives as it was sent'(operations, _, sent) {
    for (const { payload } of operations.flatMap(({ start }) => start))
      if (payload) expect(payload).toStrictEqual(sent[Number(payload.number)]);
  },
  'keys: two operations with one key never run at once, and a call that keeps makes no second'(operations) {
    const keyed = operations.filter(({ record }) => record.key !== null);
    for (const same of groupsOf(keyed, ({ record }) => `${record.name} ${record.key}`)) {
      expect(mostAtOnce(same)).toBeLessThanOrEqual(1);
      for (const { twins } of same) expect(new Set(twins).size).toBeLessThanOrEqual(1);
    }
  },
  'limits: no group has more running, or starts more often, than its limit allows'(operations) {
    const limited = ofClass(operations, 'limited').filter(({ plan }) => plan.key === undefined);
    for (const tenant of groupsOf(limited, ({ plan }) => plan.tenant))
      expect(mostAtOnce(tenant)).toBeLessThanOrEqual(TENANT_CONCURRENCY);
    // Only the latest start of each is in its record, by the store's clock.
    const starts = ofClass(operations, 'rated')
      .flatMap(({ record }) => record.startedAt ?? [])
      .sort((a, b) => a - b);
    for (let n = RATE.max; n < starts.length; n++)
      expect(starts[n] - starts[n - RATE.max]).toBeGreaterThan(RATE.per - 20);
  },
  'dependencies: a dependant starts only after they have ended, and fails if one did'(operations) {
    const byId = new Map(operations.map((operation) => [operation.record.id, operation]));
    for (const operation of operations.filter(({ after }) => after)) {
      const [first] = operation.start;
      const awaited = operation.after.map((id) => byId.get(id));
      for (const { record, isCanceled, retriedAfter, end } of first ? awaited : []) {
        if (operation.plan.afterFailure === 'fail') expect(record.state, first.id).toBe('finished');
        if (isCanceled) continue;
        const lastEnd = end[(retriedAfter ?? end.length) - 1];
        expect([record.finishedAt !== null, (lastEnd?.order ?? 0) < first.order], first.id).toEqual([true, true]);
      }
      const hadSetback = awaited.some(({ record, retriedAfter }) => record.state !== 'finished' || retriedAfter);
      if (lostDependency(operation)) expect([hadSetback, operation.plan.afterFailure]).toEqual([true, 'fail']);
    }
  },
  'windows and deadlines: nothing starts outside its window, or after its deadline'(operations) {
    for (const operation of operations.filter(({ plan }) => plan && plan.key === undefined)) {
      const { plan, record, start, expiresAt } = operation;
      if (plan.window === 'closed') expect(start, record.id).toEqual([]);
      if (hasExpired(operation)) expect([start, record.finishedAt >= expiresAt], record.id).toEqual([[], true]);
      if (expiresAt && record.attempts === 1) expect(record.startedAt - expiresAt, record.id).toBeLessThan(20);
    }
  },
  'schedules: each tick makes one operation, and their runs do not overlap'(operations) {
    const ticking = ofClass(operations, 'ticking');
    const ticks = ticking.map(({ record }) => +record.tick).sort();
    expect(ticks).toEqual(ticks.map((_, n) => ticks[0] + n * 1000));
    expect(mostAtOnce(ticking)).toBe(1);
  },
  'steps: one that is stored is not done again, and is stored once'(operations) {
    for (const { record, step, stepped } of operations.filter(({ plan }) => plan?.key === undefined)) {
      if (stepped.length === 0) continue;
      expect([step.length, record.steps, ...new Set(stepped.map(({ result }) => result))], record.id).toEqual([
        1,
        1,
        step[0].attempt,
      ]);
    }
  },
};
