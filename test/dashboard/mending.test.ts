/** A person finds trouble in a browser, and mends it there. */
import { describe, expect, it } from 'vitest';
import { aborted, appOn, countsReach, define, defineBatch, payloads, reaches, runningApp } from '../support/apps.ts';
import { POSTGRES, REDIS, SQLITE } from '../support/backends.ts';
import { mounted, visit } from './browser.ts';

const Task = define('task', { tries: 1, run: (op) => op.payload?.error && Promise.reject(errorOf(op.payload.error)) });
const errorOf = ({ message, cause, ...fields }) =>
  Object.assign(new Error(message, cause && { cause: new Error(cause) }), fields);
const failingWith = (...errors) =>
  errors.map((error) => ({ payload: { error: typeof error === 'string' ? { message: error } : error } }));
const follow = (page, name) => page.getByRole('link', { name }).first().click();

describe.each([POSTGRES, REDIS])('on $name', (backend) => {
  it.each(['canceled', 'failed'])(
    'the undo that a %s order owes is shown, and its button tries only the undo again',
    async (state) => {
      const [calls, refunds] = [[], { isUp: false }];
      const undo = () => (refunds.isUp ? calls.push('refund') : Promise.reject(new Error('refund API down')));
      const run = (op) =>
        op
          .step('charge', () => calls.push('charge'), { undo })
          .then(() => (state === 'failed' ? op.fail('no stock') : op.cancel()));
      const app = await runningApp(backend.fresh(), [define('order', { backoff: 0, run })]);
      const { id } = await app.dispatch('order');
      await reaches(app, id, { state, undos: 1 });
      const { page, open, shows, press } = await mounted(app);
      await shows('1 operation could not be undone');
      await follow(page, 'Undo them again by cause');
      await shows(/Could not be undone.*refund API down/s);
      refunds.isUp = true;
      await page.locator('main table').getByRole('button').click();
      await press('Undo 1 operation again');
      await page.waitForURL(/view=failures/);
      await reaches(app, id, { state, undos: 0 });
      expect(calls).toEqual(['charge', 'refund']);
      await open(`operation&id=${id}`);
      await shows('1 step was undone, and no undo is owed.');
    },
  );

  it('each status, port and host is a cause of its own, which its confirmation names', async () => {
    const app = await runningApp(backend.fresh(), [Task]);
    const causes = [
      'Upstream failed with 401',
      'Upstream failed with 503',
      'connect ECONNREFUSED 127.0.0.1:5432',
      'connect ECONNREFUSED 127.0.0.1:6379',
      'a.example.com is down',
      'b.example.com is down',
    ];
    await app.scheduleMany(Task, failingWith(...causes, ...causes));
    await countsReach(app, { failed: 12 });
    await app.queues.pause('default');
    const { page, shows, press } = await mounted(app, 'failures');
    for (const cause of causes) await shows(cause);
    await page.getByRole('row', { name: causes[1] }).getByRole('button').click();
    await shows(`the cause “${causes[1]}”`);
    await press('Retry 2 operations');
    await shows('Retried 2 operations', 'body');
    await shows('Failures, by cause');
    expect(await app.counts({ error: '503' })).toMatchObject({ failed: 0 });
    expect(await app.counts()).toMatchObject({ failed: 10 });
  });

  it("a search finds an error's name, code and cause, and an item of a list, as the API does", async () => {
    const app = await runningApp(backend.fresh(), [Task]);
    const [failed] = await app.scheduleMany(
      Task,
      failingWith({ name: 'GatewayError', code: 'E_GATE', message: 'no luck', cause: 'socket hang up' }, 'other'),
    );
    const [order] = await app.scheduleMany(
      Task,
      ['A7', 'B1'].map((sku) => ({ payload: { items: [{ sku: 'Z' }, { sku }] } })),
    );
    await countsReach(app, { failed: 2, finished: 2 });
    const { open, shows } = await mounted(app);
    for (const error of ['GatewayError', 'E_GATE', 'socket hang up']) {
      await open(`operations&error=${error}`);
      await shows(new RegExp(`all\\s1\\s.*${failed.id}`, 's'));
      expect((await app.list({ error })).items).toMatchObject([{ id: failed.id }]);
    }
    await open('operations&where=items.sku=A7');
    await shows(new RegExp(`all\\s1\\s.*${order.id}`, 's'));
    expect((await app.list({ where: { items: { sku: 'A7' } } })).items).toMatchObject([{ id: order.id }]);
  });

  it('a batch takes one slot and one row', async () => {
    const Batch = defineBatch('digest', { batch: { size: 40 }, run: (_, op) => aborted(op.signal) });
    const Long = define('long', { run: (op) => aborted(op.signal) });
    const app = await runningApp(backend.fresh(), [Batch, Long]);
    await app.scheduleMany(Batch, payloads(40));
    await countsReach(app, { running: 40 });
    await app.scheduleMany(Long, payloads(6));
    await countsReach(app, { running: 46 });
    const { page, open, shows } = await mounted(app, 'workers');
    await shows(/7 of 10 slots in use.*A batch of 40 items/s);
    expect(await page.getByRole('row', { name: /digest|long/ }).count()).toBe(7);
    await open('overview');
    await shows('7 of 10');
  });

  it('the retry of a child or a dependency offers the next step', async () => {
    const service = { isUp: false };
    const Part = define('part', { tries: 1, run: () => service.isUp || Promise.reject(new Error('down')) });
    const app = await runningApp(backend.fresh(), [
      Part,
      define('sum'),
      define('parent', { tries: 1, run: (op) => op.call('part', Part) }),
    ]);
    const parent = await app.dispatch('parent');
    const dependency = await app.dispatch(Part);
    const sum = await app.dispatch('sum', undefined, { after: dependency });
    await countsReach(app, { failed: 4 });
    service.isUp = true;
    const [child] = (await app.list({ parent: parent.id })).items;
    const { open, shows, press } = await mounted(app);
    for (const [part, whole] of [
      [child, parent],
      [dependency, sum],
    ]) {
      await open(`operation&id=${part.id}`);
      await press('Retry');
      await reaches(app, part.id, 'finished');
      await open(`operation&id=${whole.id}`);
      await shows('is failed any more. Retry it to go on.');
      await open(`operation&id=${part.id}`);
      await press(`Retry ${whole.name}`);
      await reaches(app, whole.id, 'finished');
    }
  });
});

it('gives a reader in another zone the same rows for a shared address, and takes "tomorrow 09:00"', async () => {
  const app = appOn(SQLITE.fresh(), [Task]);
  const [within, outside] = await app.scheduleMany(Task, [
    { at: '2040-01-01T09:30+05:30' },
    { at: '2040-01-01T09:30-05:00' },
  ]);
  const { page, open, shows, press } = await mounted(app, 'operations');
  await page.locator('[name=from]').fill('2040-01-01 09:00');
  await page.locator('[name=to]').fill('2040-01-01 10:00');
  await press('Search');
  await expect.poll(() => page.url()).toContain('from=2040-01-01T03');
  await shows(within.id);
  const other = await visit(page.url(), { timezoneId: 'America/New_York' });
  await other.shows(new RegExp(`all\\s1\\s.*${within.id}`, 's'));

  await open(`operation&id=${outside.id}`);
  await page.locator('[name=when]').fill('Tomorrow 09:00');
  await press('Reschedule');
  const tomorrow = new Date(Date.now() + (24 + 5.5) * 3_600_000).toISOString().slice(0, 10);
  await reaches(app, outside.id, { shouldRunAt: new Date(`${tomorrow}T09:00+05:30`) });
});

it("clears a group's rate when its field is emptied, and with a button", async () => {
  const app = appOn(SQLITE.fresh(), [
    define('sync', { limit: { by: (tenant) => tenant, rate: { max: 5, per: '1m' } } }),
  ]);
  const changes = async () => {
    const all = [];
    for await (const change of app.limitChanges()) all.push(change);
    return all;
  };
  const { page, open, press } = await mounted(app);
  for (const clear of [
    () =>
      page
        .locator('[name=max]')
        .fill('')
        .then(() => press('Save')),
    () => press('Clear the change'),
  ]) {
    await app.setLimit('sync', { group: 'acme', rate: { max: 50, per: '1h' } });
    await open('limit&name=sync&group=acme');
    await clear();
    await page.waitForURL(/view=limits/);
    expect(await changes()).toEqual([]);
  }
});

it('lists what was clicked, and retries canceled operations from the list of all', async () => {
  const Flaky = define('flaky', {
    backoff: '1h',
    run: () => new Promise((_, reject) => setTimeout(reject, 30, new Error('down'))),
  });
  const app = await runningApp(SQLITE.fresh(), [Task, Flaky]);
  const [done, pending, canceled] = await app.scheduleMany(Task, [{}, { at: '1h' }, { at: '1h' }]);
  const flaky = await app.dispatch(Flaky);
  await Promise.all([app.cancel(canceled.id), app.result(done), reaches(app, flaky.id, { errors: [{}] })]);
  const { page, open, shows, press } = await mounted(app, 'classes');
  await page.getByRole('row', { name: 'task' }).locator('[data-title="Pending now"] a').click();
  await shows(new RegExp(`all\\s1\\s.*${pending.id}`, 's'));
  await open('classes');
  await page.getByRole('row', { name: 'flaky' }).locator('[data-title*="Run"] a').first().click();
  await shows(flaky.id);

  await open('operations&name=task');
  await page.getByRole('button', { name: /^Retry/ }).click();
  await shows('1 of them was canceled');
  await press('Retry 1 operation');
  await expect.poll(async () => (await app.get(canceled.id)).state).not.toBe('canceled');
});

it('opens a stack in a log field, names a retry by hand, and pages back', async () => {
  const run = (op) =>
    op.logger.error('It broke', { err: new Error('deep down') }) ?? (op.attempt === 1 && op.fail('no'));
  const app = await runningApp(SQLITE.fresh(), [Task, define('logger', { run })]);
  const { id } = await app.dispatch('logger');
  await reaches(app, id, 'failed');
  await app.retry(id);
  await reaches(app, id, 'finished');
  const { page, open, shows } = await mounted(app, `operation&id=${id}`);
  await shows('Failed, until it was retried by hand');
  await page.locator('#line-1-1 summary').click();
  await shows(/deep down.*mending\.test\.ts/s, '#line-1-1 pre');

  await app.scheduleMany(
    Task,
    payloads(6000).map((item) => ({ ...item, at: '1h' })),
  );
  await open('operations&state=scheduled');
  const firstId = () => page.locator('tbody .mono').first().innerText();
  const firsts = [];
  for (const link of ['Next page', 'Next page', 'Previous page', 'Previous page']) {
    firsts.push(await firstId());
    await follow(page, link);
    await expect.poll(firstId).not.toBe(firsts.at(-1));
  }
  expect([firsts[3], await firstId()]).toEqual([firsts[1], firsts[0]]);
});
