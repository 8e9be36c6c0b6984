import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { countsReach, define, defineBatch, payloads, reaches, runningApp } from '../support/apps.ts';

export const MARKUP = '<img src=x onerror="document.title=1">';

/** An app with every feature in use, some trouble, and work that keeps moving. */
export async function busyShop(place) {
  const Mail = define('mail.receipt', { run: () => sleep(Math.random() * 40) });
  const Charge = define('billing.charge', {
    backoff: '10m',
    async run(op) {
      await sleep(20);
      if (op.payload % 7 === 0) op.fail(`Could not charge order ${op.payload}: card reported stolen`);
      if (op.payload % 3 === 0) throw new Error(`Could not charge order ${op.payload}: gateway timed out`);
    },
  });
  const Part = define('import.part', { tries: 1, run: (op) => op.payload === 17 && op.fail('Row 17 has no SKU') });
  const Order = define('order.fulfil', {
    backoff: 300,
    async run(op) {
      op.logger.info('Reserving', { token: 'hunter2' });
      await op.step('reserve', () => sleep(120).then(() => ({ bin: 'A7' })), { undo: () => {} });
      await op.step('charge', () =>
        sleep(80).then(() => (op.attempt === 1 ? Promise.reject(new Error('gateway timed out')) : 'ch_1')),
      );
      await op.sleep('cool-off', 200);
      await op.callMany('parts', Part, payloads(40));
      return op.receive('approved', { timeout: '3d' });
    },
  });
  const Hook = define('webhook.deliver', {
    limit: { by: (tenant) => tenant, ordered: true, blockOnFailure: true },
    run: (op) => op.fail('The receiver answered 410'),
  });
  const Sync = define('crm.sync', { limit: { by: (tenant) => tenant, rate: { max: 2, per: '1h' } } });
  const Digest = defineBatch('mail.digest', { batch: { size: 50, wait: '1h', by: (user) => user }, run: () => {} });
  const Report = define('reports.nightly', { cron: '30 2 * * *', timezone: 'Europe/Berlin' });
  const Export = define('reports.export', { run: (op) => sleep(600_000, undefined, { signal: op.signal }) });
  const Odd = define(MARKUP, {
    limit: { by: () => MARKUP, concurrency: 1 },
    async run(op) {
      op.logger.warn(MARKUP, { [MARKUP]: MARKUP });
      await op.step(MARKUP, () => MARKUP);
      op.fail(MARKUP);
    },
  });

  const app = await runningApp(place, [Mail, Charge, Part, Order, Hook, Sync, Digest, Report, Export, Odd]);
  const order = await app.dispatch(
    Order,
    { orderNo: '88017', password: 'hunter2' },
    { key: 'order-88017', tags: ['vip'] },
  );
  const odd = await app.dispatch(Odd, { [MARKUP]: MARKUP }, { id: MARKUP, key: MARKUP, tags: [MARKUP] });
  await Promise.all([
    app.dispatch(Mail, 'shipped', { after: order }),
    app.dispatch(Export),
    app.scheduleMany(Charge, payloads(60)),
    app.scheduleMany(
      Mail,
      payloads(30).map((item) => ({ ...item, at: `in ${item.payload + 1}h` })),
    ),
    app.scheduleMany(Hook, Array(4).fill({ payload: 'acme' })),
    app.scheduleMany(Sync, [...Array(30).fill({ payload: 'globex' }), { payload: MARKUP }]),
    app.scheduleMany(Digest, Array(7).fill({ payload: 'ada' })),
    app
      .repeat(Charge, { key: 'acme', cron: '0 9 1 * *', payload: 7 })
      .then(() => app.runSchedule(Charge, { key: 'acme' })),
    app.repeat(Odd, { key: MARKUP, cron: '0 0 29 2 *' }).then(() => app.pauseSchedule(Odd, { key: MARKUP })),
    app.queues.pause('bulk').then(() => app.dispatch(Mail, 1, { queue: 'bulk' })),
  ]);
  await reaches(app, order.id, { reason: expect.stringMatching(/approved/) });
  await countsReach(app, { failed: 13 });
  await app.stats({ from: '1m ago' });
  const traffic = setInterval(() => app.dispatch(Mail, 'again'), 200);
  onTestFinished(() => clearInterval(traffic));
  return { app, order, odd };
}
