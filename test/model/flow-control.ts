/** The batches, ordered groups and stacked limits of the model test, and what must be true of them afterwards. */
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect } from 'vitest';
import { define, defineBatch } from '../support/apps.ts';

export const CONTROLLED = ['ordered', 'stacked', 'batched'];

export const controlPlans = fc.array(
  fc.record({
    name: fc.constantFrom(...CONTROLLED),
    group: fc.nat(2),
    first: fc.constantFrom('finish', 'finish', 'throw', 'postpone', 'fail'),
    ms: fc.nat(15),
  }),
  { minLength: 60, maxLength: 60 },
);

/** `log` gets each start and each end, in order. */
export function controlledClasses(log) {
  const work = async ({ payload, attempt }, batch = undefined) => {
    log.push({ ...payload, change: 1, batch });
    await sleep(payload.ms);
    log.push({ ...payload, change: -1 });
    return attempt === 1 ? payload.first : 'finish';
  };
  const run = async (task) => {
    const action = await work(task);
    if (action === 'throw') throw new Error('scripted');
    if (action === 'postpone') task.postpone({ for: 30 });
    if (action === 'fail') task.fail();
  };
  const runItem = async (item, _, items) => {
    const action = await work(
      item,
      items.map(({ payload }) => payload.group),
    );
    if (action === 'fail') item.fail();
    else if (action !== 'finish') item.retry();
  };
  const by = ({ group }) => group;
  const api = { name: 'api', concurrency: 3 };
  return [
    define('ordered', { run, backoff: 20, limit: [{ by, ordered: true }, api] }),
    define('stacked', { run, backoff: 20, limit: [api, { name: 'tenant', by, concurrency: 2 }] }),
    defineBatch('batched', {
      run: (items) => Promise.all(items.map(runItem)),
      backoff: 20,
      batch: { size: 3, wait: 100, by },
    }),
  ];
}

/** The apps take turns. Resolves to the ids. */
export async function produceControlled(apps, plans) {
  const ids = [];
  for (const [n, plan] of plans.entries()) ids.push((await apps[n % 2].dispatch(plan.name, { ...plan, n })).id);
  return ids;
}

/** The most that ran at once in any one group. */
function mostAtOnce(entries, groupOf) {
  const running = {};
  const count = (entry) => {
    running[groupOf(entry)] = (running[groupOf(entry)] ?? 0) + entry.change;
    return running[groupOf(entry)];
  };
  return Math.max(0, ...entries.map(count));
}

/** No item is lost or in two batches at once, no order is broken, and no limit is passed. */
export async function checkControlled(app, ids, log) {
  const named = (...names) => log.filter(({ name }) => names.includes(name));
  for (const [n, id] of ids.entries()) {
    const { state, payload } = await app.get(id);
    expect(['finished', payload.first === 'fail' && 'failed'], id).toContain(state);
    expect(
      mostAtOnce(
        log.filter((entry) => entry.n === n),
        () => 0,
      ),
      id,
    ).toBe(1);
  }
  for (const { batch = [0] } of named('batched')) expect([batch.length <= 3, new Set(batch).size]).toEqual([true, 1]);
  for (const group of [0, 1, 2]) {
    const order = named('ordered').flatMap((entry) => (entry.group === group ? entry.n : []));
    expect(order).toEqual(order.toSorted((a, b) => a - b));
  }
  expect(mostAtOnce(named('ordered', 'stacked'), () => 0)).toBeLessThanOrEqual(3);
  expect(mostAtOnce(named('stacked'), ({ group }) => group)).toBeLessThanOrEqual(2);
}
