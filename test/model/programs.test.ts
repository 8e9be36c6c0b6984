/** Generated order flows meet cancels, crashes, retries by hand and changes of code. The shop's ledger is the judge. */

import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { appOn, countsReach } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { orderClasses, orderPlans, Shop } from './programs.ts';

const SEED = Number(process.env.SEED ?? 1);
const ORDERS = Number(process.env.ORDERS ?? 80);
const CRASHES = 4;

/** Resolves to the order's id, and how many messages it has accepted. */
async function place(app, shop, plan) {
  const { id } = await app.dispatch('order', plan);
  let accepted = 0;
  const actions = {
    send: () =>
      app.send(id, 'note', `note ${accepted}`).then(
        () => accepted++,
        (error) => expect(error.code).toBe('WRONG_STATE'),
      ),
    cancel: () => app.cancel(id),
    retry: () => app.result(id).catch(() => app.retry(id)),
    patch: () => shop.patched.add(id),
    /** A deploy that renames a step which is done, and is rolled back. */
    async rename() {
      if ((await app.steps(id))[0]?.name !== 'charge') return;
      shop.renamed.add(id);
      await sleep(150);
      shop.renamed.delete(id);
    },
  };
  for (const [pause, action] of plan.events) await sleep(pause).then(actions[action]);
  return { id, accepted };
}

async function judge(app, shop, { id, accepted }) {
  const { state, result, undos, unread, payload, errors } = await app.get(id);
  const about = `${id} is ${state}: ${errors.at(-1)?.message} ${JSON.stringify(payload)}`;
  const held = shop.held(id);
  const receipts = (result ?? []).map(({ key }) => shop.effects.get(key).name);
  expect([held.sort(), undos], about).toEqual([receipts.sort(), 0]);
  if (state === 'finished') expect(held, about).toEqual(expect.arrayContaining(['charge', 'ship']));
  if (state === 'failed') expect(errors.at(-1).message, about).toMatch(/is down|cancel|crash/i);
  // A cancel can come between a receive and the code behind it.
  const lost = accepted - unread - (shop.seen.get(id)?.size ?? 0);
  expect(lost, about).toBeLessThanOrEqual(state === 'canceled' ? 1 : 0);
  return state;
}

it.each(BACKENDS)('no generated order loses money or a message on $name', async (backend) => {
  const shop = new Shop();
  const app = appOn({ ...backend.fresh(), lease: '5s' }, orderClasses(shop));
  let worker = app.worker({ concurrency: 100 });
  await Promise.all([app.operator().start(), worker.start()]);
  const plans = fc.sample(orderPlans, { seed: SEED + BACKENDS.indexOf(backend), numRuns: ORDERS });
  const placing = Promise.all(plans.map((plan, index) => sleep(index * 20).then(() => place(app, shop, plan))));
  for (let crash = 0; crash < CRASHES; crash++) {
    await sleep((ORDERS * 20) / CRASHES);
    shop.crashes++;
    await worker.stop({ grace: 0 });
    worker = app.worker({ concurrency: 100 });
    await worker.start();
  }
  const orders = await placing;
  await countsReach(app, { scheduled: 0, waiting: 0, queued: 0, running: 0 });
  expect(shop.violations).toEqual([]);
  const states = await Promise.all(orders.map((order) => judge(app, shop, order)));
  expect(new Set(states)).toEqual(new Set(['finished', 'failed', 'canceled']));
});
