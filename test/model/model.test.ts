/**
 * Two Operators and two workers get through a seeded mix of every feature, while replies from the store are lost and
 * jobs are dropped, repeated and reordered. It uses only the public API, so it holds whatever is built beneath that.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, inject, it } from 'vitest';
import { appOn } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { CONTROLLED, checkControlled, controlledClasses, controlPlans, produceControlled } from './flow-control.ts';
import { loseReplies, tamperWithJobs } from './hostile.ts';
import { RULES } from './rules.ts';
import { checkFlow, flowClasses, flowPlans, produceFlow } from './workflows.ts';
import { optionsOf, plans, workload } from './workload.ts';

const KINDS = ['hook', 'start', 'end', 'step', 'stepped', 'canceled'];

async function listAll(app, filter) {
  const { items, cursor } = await app.list({ ...filter, limit: 1000 });
  expect(cursor).toBeNull();
  return items;
}

/** Stores the plans one by one while work goes on. Resolves to what was asked of each operation, by id. */
async function produce([app, rival], sent, cancel) {
  const [orders, awaitable, cancels] = [new Map(), [], []];
  for (const plan of sent) {
    const options = optionsOf(plan, awaitable);
    const record = await app.schedule(plan.name, `${plan.delay}ms`, plan, options);
    const order = { plan, after: options.after, expiresAt: record.expiresAt, dueAt: 0 };
    if (plan.key === undefined) {
      order.dueAt = +record.shouldRunAt;
      if (plan.window !== 'closed') awaitable.push(record.id);
      if (plan.byHand === 'cancel') cancels.push(sleep(2 * plan.delay).then(() => cancel(record.id)));
    } else {
      const twin = (by) => by.schedule('child', '1h', undefined, { key: `${plan.number}` });
      order.twins = (await Promise.all([app, rival].map(twin))).map(({ id }) => id);
    }
    orders.set(record.id, order);
  }
  await Promise.all(cancels);
  return orders;
}

async function runModel(backend, [planned, flows, controlled], chance) {
  const place = { ...backend.fresh(), transport: inject('redis'), lease: 800 };
  const [log, canceled] = [[], new Set()];
  const cancel = async (id) => (await direct[0].cancel(id)) && canceled.add(id);
  const [flowLog, controlLog] = [new Map(), []];
  const classes = [...workload(log, cancel), ...flowClasses(flowLog), ...controlledClasses(controlLog)];
  const direct = [appOn(place, classes), appOn(place, classes)];
  const [app] = direct;
  const [replies, jobs] = [await loseReplies(place.store, chance), tamperWithJobs(place, chance)];
  const unreliable = [1, 2].map(() => appOn({ ...place, store: replies.store }, classes));
  // All that is left then waits for its window, or is a child that is due in an hour.
  const isSettled = async () => {
    const { scheduled, waiting, queued, running } = await app.counts();
    return waiting + queued + running === 0 && scheduled === (await app.counts({ from: 'in 10m' })).scheduled;
  };
  try {
    await Promise.all(unreliable.flatMap((own) => [own.operator().start(), own.worker({ concurrency: 4 }).start()]));
    replies.begin();
    const sent = planned.map((plan, number) => ({ ...plan, number: BigInt(number), sentAt: new Date() }));
    const [orders, controlledIds, ...flowIds] = await Promise.all([
      produce(direct, sent, cancel),
      produceControlled(direct, controlled),
      ...flows.map((plan) => produceFlow(direct, plan)),
    ]);

    await expect.poll(async () => (await app.counts({ name: 'ticking' })).finished).toBeGreaterThan(1);
    await app.unrepeat('ticking', { key: null });
    await expect.poll(isSettled).toBe(true);
    for (const { id, attempts, key } of await listAll(app, { state: 'failed' })) {
      const order = orders.get(id);
      if (order?.plan.byHand === 'retry' && attempts > 0 && key === null && (await app.retry(id)))
        order.retriedAfter = attempts;
    }
    await expect.poll(isSettled).toBe(true);
    await Promise.all(unreliable.map((own) => own.close()));

    const records = await listAll(app, {});
    const children = records.filter(({ name }) => name === 'child').map(({ id }) => id);
    expect(records.map(({ id }) => id)).toEqual(expect.arrayContaining([...orders.keys()]));
    const operations = records
      .filter(({ name }) => !['child', 'flow', 'part', ...CONTROLLED].includes(name))
      .map((record) => ({
        record,
        isCanceled: canceled.has(record.id),
        ...orders.get(record.id),
        ...Object.fromEntries(
          KINDS.map((kind) => [kind, log.filter((entry) => entry.kind === kind && entry.id === record.id)]),
        ),
      }));
    for (const [rule, check] of Object.entries(RULES)) {
      try {
        check(operations, children, sent);
      } catch (cause) {
        throw new Error(`Broken: ${rule}. ${cause.message}`, { cause });
      }
    }
    for (const id of flowIds) await checkFlow(app, id, flowLog.get(id));
    await checkControlled(app, controlledIds, controlLog);
    for (const [fault, count] of Object.entries({ ...replies.done, ...jobs.done }))
      expect(count, fault).toBeGreaterThan(0);
  } finally {
    await jobs.stop();
    await Promise.all([...unreliable, ...direct].map((own) => own.close()));
    replies.stop();
  }
}

describe.each(BACKENDS)('the model on $name', (backend) => {
  const numRuns = Number(process.env.MODEL_RUNS ?? 1);

  it('keeps the nine guarantees and the rule of each feature', { timeout: numRuns * 120_000 }, async () => {
    const property = fc.asyncProperty(
      fc.noBias(fc.tuple(plans, flowPlans, controlPlans)),
      fc.infiniteStream(fc.noBias(fc.nat(999))),
      (planned, stream) => runModel(backend, planned, () => stream.next().value / 1000),
    );
    const seed = fc.readConfigureGlobal().seed + BACKENDS.indexOf(backend);
    const { failed, errorInstance } = await fc.check(property, { numRuns, seed, endOnFailure: true });
    if (failed) throw errorInstance;
  });
});
