import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { aborted, appOn, countsReach, define, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';
import { clientOf } from './requests.ts';

const Task = define('task', { run: (op) => op.payload?.error && op.fail(op.payload.error) });
const later = (count, more = {}) => payloads(count).map((item) => ({ ...item, at: '1h', ...more }));

describe.each(BACKENDS)('the dashboard on $name', (backend) => {
  it('groups failures by cause, and acts on exactly the members that were counted', async () => {
    const app = await runningApp(backend.fresh(), [Task]);
    const failing = (count, cause) =>
      payloads(count).map(({ payload: n }) => ({ payload: { error: `Order ${n} of u${n}@example.com: ${cause}` } }));
    await app.scheduleMany(Task, [...failing(1200, 'timed out'), ...failing(3, 'timed out, and was stolen')]);
    await countsReach(app, { failed: 1203 });
    const { get, select } = clientOf(app);
    const failures = await get('?view=failures');
    expect(failures.text).toMatch(/Order … of …: timed out task 1,200 .* was stolen task 3 /);
    const group = failures.linkTo(/timed out$/);
    expect((await get(group)).text).toContain('failed 1,200');

    const confirmation = await select('retry', group);
    expect(confirmation.text).toContain('Retry 1,200 operations?');
    await app.scheduleMany(Task, failing(40, 'timed out'));
    await countsReach(app, { failed: 1243 });
    await app.queues.pause('default');
    await app.delete(confirmation.ids[0]);
    // Another process takes the confirmation.
    const elsewhere = clientOf(app);
    await elsewhere.post(confirmation.goTo.replace('view=confirmation', 'do=confirm'));
    await expect
      .poll(async () => (await get(confirmation.goTo)).text)
      .toMatch(/Done .* Retried 1,199 operations. Left 1 operation alone: it no longer exists./);
    expect(await app.counts()).toMatchObject({ failed: 43 });
    expect(await confirmation.confirm()).toMatchObject({
      isRefusal: true,
      message: expect.stringMatching(/confirmed already/),
    });
  });

  it('shows work that is retrying, and the whole backlog of a paused queue with a limit', async () => {
    const Flaky = define('flaky', { backoff: '1h', run: () => Promise.reject(new Error('down')) });
    const Limited = define('limited', { limit: { concurrency: 10 } });
    const app = await runningApp(backend.fresh(), [Flaky, Limited]);
    await app.scheduleMany(Flaky, payloads(200));
    await app.queues.pause('slow');
    await app.scheduleMany(Limited, Array(79).fill({ queue: 'slow' }));
    await countsReach(app, { waiting: 69, queued: 10, scheduled: 200, running: 0 });
    const { get } = clientOf(app);
    expect((await get('')).text).toMatch(/slow is paused. It holds 79 pending.*200 operations are failing.*“down”/);
    expect((await get('?view=queues')).text).toMatch(/slow paused 79 /);
  });

  it('finds a field whatever its type, and counts what it finds', async () => {
    const app = appOn(backend.fresh(), [Task]);
    const long = 'x'.repeat(1000);
    const wanted = [{ orderNo: '88017' }, { orderNo: 88017, long }, { orderNo: 88017n }];
    const records = await app.scheduleMany(Task, [
      ...later(700),
      ...wanted.map((payload) => ({ payload, at: '2h', tags: ['t'], key: `${typeof payload.orderNo}` })),
    ]);
    await app.hold(records.at(-1).id);
    const { get } = clientOf(app);
    for (const search of ['where=orderNo = 88017', 'tag=t']) {
      const { text, ids } = await get(`?view=operations&${search}`);
      expect(text).toMatch(/all 3 running 0 queued 0 scheduled 2 waiting 0 held 1/);
      expect(ids).toEqual(
        records
          .slice(-3)
          .map(({ id }) => id)
          .reverse(),
      );
    }
    expect((await get('?view=operations&key=number&tag=t')).ids).toEqual([records.at(-2).id]);
    expect((await get('?view=operations&from=yesterdy&tag=t')).html).toMatch(
      /value="t".*value="yesterdy".*Write a time such as/s,
    );
  });

  it('takes only the running operations that have a tag for that tag', async () => {
    const Long = define('long', { run: (op) => aborted(op.signal) });
    const app = await runningApp(backend.fresh(), [Long]);
    const [own] = await app.scheduleMany(Long, [
      { tags: ['acme'], payload: 'x'.repeat(1000) },
      { tags: ['globex'] },
      {},
    ]);
    await countsReach(app, { running: 3 });
    expect((await clientOf(app).select('cancel', 'tag=acme')).ids).toEqual([own.id]);
  });

  it('lists the tenant that is held back first, and links to exactly its operations', async () => {
    const Sync = define('sync', {
      limit: [
        { name: 'api', concurrency: 50 },
        { name: 'tenant', by: (tenant) => tenant, rate: { max: 1, per: '1h' } },
      ],
    });
    const app = await runningApp(backend.fresh(), [Sync]);
    await app.scheduleMany(Sync, [
      ...payloads(100),
      ...Array(4).fill({ payload: ' zz top ' }),
      ...Array(3).fill({ payload: '' }),
    ]);
    await countsReach(app, { finished: 102, waiting: 5 });
    const { get } = clientOf(app);
    const page = await get('?view=limits');
    expect(page.text).toMatch(
      /holding back 2 .* Numbers tenant “zz top” 3 Its rate of 1 in 1h is used up.* tenant “” 2 .*1 to 25 of 10\d/,
    );
    for (const count of [3, 2]) expect((await get(page.linkTo(new RegExp(`^${count}$`)))).ids).toHaveLength(count);
    const [id] = (await get(page.linkTo(/^3$/))).ids;
    expect((await get(`?view=operation&id=${id}`)).text).toContain('The limit tenant for “zz top” holds it back');
  });
});

describe('the dashboard', () => {
  it('names each real problem with its remedy, and no false one', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    // A dashboard does not repeat at once a read that was slow.
    const get = (query) => clientOf(app).get(query);
    await app.repeat(Task, { cron: '0 3 * * *' });
    expect((await get('?view=classes')).text).toMatch(
      /No Operator is running.*operant operator.*No worker is running.*operant worker/,
    );
    await app.operator().start();
    const narrow = app.worker({ queues: ['default'] });
    await narrow.start();
    expect((await get('')).text).toContain('Nothing does');
    await app.schedule(Task, '1h', 1, { queue: "it's;$x" });
    expect((await get('')).text).toContain(`operant worker --queues 'it'\\''s;$x'`);
    await app.worker().start();
    expect((await get('')).text).toContain('Nothing does');
  });

  it('names a class that no Operator knows', async () => {
    const place = SQLITE.fresh();
    const app = await runningApp(place, [define('other')]);
    const { id } = await appOn(place, [Task]).dispatch(Task);
    await reaches(app, id, { reason: expect.stringMatching(/knows this class/) });
    expect((await clientOf(app).get('')).text).toContain('No Operator knows the class task');
  });

  it('names a class that no worker knows', async () => {
    const place = SQLITE.fresh();
    const app = appOn(place, [Task]);
    await Promise.all([
      app.operator().start(),
      appOn(place, [define('other')])
        .worker()
        .start(),
      app.dispatch(Task),
    ]);
    await expect.poll(async () => (await clientOf(app).get('')).text).toContain('No worker knows the class task');
  });

  it('tells of a bulk action that has stopped, and goes on with its rest', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    await app.scheduleMany(Task, later(2500));
    const { get, select } = clientOf(app);
    const confirmation = await select('cancel', 'name=task');
    const store = await app.parts.connections.store();
    let reads = 0;
    store.read = (ids) =>
      ++reads === 2 ? Promise.reject(new Error('down')) : Object.getPrototypeOf(store).read.call(store, ids);
    await confirmation.confirm();
    await expect.poll(async () => (await get('')).text).toContain('stopped halfway: Cancel 2,500 operations');
    expect((await get((await get('')).linkTo(/Go on with the rest/))).text).toContain('Up to then: Canceled 1,000');
    await confirmation.confirm();
    await expect.poll(async () => (await get(confirmation.goTo)).text).toMatch(/Done .*Canceled 2,500 operations\./);
    expect((await get('')).text).not.toContain('stopped halfway');
  });

  it('shows all that will run, by local days', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    await app.repeat(Task, { cron: '0 3 * * *' });
    const far = await app.schedule(Task, 'in 400 days');
    await app.schedule(Task, 'in 3 days', 1, { after: far });
    const { get } = clientOf(app, { zone: 'Asia/Kolkata' });
    const page = await get('?view=upcoming&range=7d');
    expect(page.text).toContain('1 scheduled operation after this range');
    expect(
      page.links.filter(({ text }) => /^1 schedules, from \w+ [\d-]+ to \w+ [\d-]+$/.test(text)).length,
    ).toBeGreaterThan(6);
    const bar = page.linkTo(/^1 waiting, from/);
    expect(decodeURIComponent(bar)).toMatch(/from=[\d-]+T18:30:00.000Z&to=[\d-]+T18:29:59.999Z/);
    expect((await get(bar)).ids).toHaveLength(1);
  });

  it('puts the dependency that failed first, and links both ways', async () => {
    const app = await runningApp(SQLITE.fresh(), [Task]);
    const parts = await app.scheduleMany(
      Task,
      payloads(80).map(({ payload }) => ({ payload: payload === 70 ? { error: 'no such file' } : {} })),
    );
    const sum = await app.dispatch(Task, {}, { after: parts });
    await countsReach(app, { finished: 79, failed: 2 });
    const { get } = clientOf(app);
    const page = await get(`?view=operation&id=${sum.id}`);
    expect([page.ids[0], page.text]).toEqual([
      parts[70].id,
      expect.stringContaining('Its dependency task has failed: no such file'),
    ]);
    expect((await get(page.linkTo(/All 80/))).text).toMatch(/all 80 .* failed 1 finished 79/);
    expect((await get(`?view=operation&id=${parts[70].id}`)).ids).toEqual([sum.id]);
    expect((await get(`?view=graph&id=${parts[70].id}`)).text).toContain('80 × task 1 failed 79 finished');
  });

  it('pages through all states with no row doubled or missed while work moves', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const records = await app.scheduleMany(Task, payloads(200));
    await app.operator().start();
    const { get } = clientOf(app);
    const seen = [];
    for (let query = '?view=operations'; query; ) {
      const page = await get(query);
      seen.push(...page.ids);
      query = page.linkTo(/Next page/);
      await Promise.all([app.worker({ maxOperations: 20 }).start(), app.dispatch(Task)]);
    }
    expect(seen).toEqual(records.map(({ id }) => id).reverse());
  });

  it('tells the true outcome of an action', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const { post } = clientOf(app);
    const act = async (verb, { id }) => (await post(`?do=act&verb=${verb}&operation=${id}`)).message;
    const held = await app.schedule(Task, '1h', 1, { key: 'k' });
    await app.hold(held.id);
    expect(await act('run', held)).toBe('Nothing was changed, because it is held.');
    expect((await app.get(held.id)).shouldRunAt).toEqual(held.shouldRunAt);
    await act('cancel', held);
    const holder = await app.schedule(Task, '1h', 1, { key: 'k' });
    expect(await act('retry', held)).toBe(
      `Nothing was changed, because another operation holds its key (${holder.id}).`,
    );
    await app.queues.pause('default');
    expect(await act('run', holder)).toMatch(/to run now. Its queue is paused/);
  });

  it('searches and pages many schedules, with the failing one first', async () => {
    const app = await runningApp(SQLITE.fresh(), [Task]);
    await Promise.all(
      payloads(133).map(({ payload: n }) =>
        app.repeat(Task, { key: `t${n}`, cron: '0 0 29 2 *', payload: { error: 'boom' } }),
      ),
    );
    const [failed, pruned] = [await app.runSchedule(Task, { key: 't99' }), await app.runSchedule(Task, { key: 't0' })];
    await Promise.all([failed, pruned].map(({ id }) => reaches(app, id, 'failed')));
    await app.delete(pruned.id);
    const { get } = clientOf(app);
    expect((await get('?view=schedules')).text).toMatch(
      /all 133 failing 1 .* task t99 .* failed .* task t0 .* No longer kept .*1 to 25 of 133/,
    );
    expect((await get((await get('?view=schedules')).linkTo(/^task$/))).ids).toEqual([failed.id]);
    expect((await get('?view=schedules&q=T13')).text).toContain('all 4 ');
  });

  it('says that a class has got slow, until that is over', async () => {
    const app = createTestApp({ operations: [Task] });
    const get = (query) => clientOf(app).get(query);
    const runTen = async (ms) => {
      await app.advance('2m');
      const claims = await app
        .scheduleMany(Task, payloads(10))
        .then(() => app.operator().queue())
        .then(() => app.claim({ count: 10, lease: '1m' }));
      await app.advance(ms);
      await Promise.all(claims.map((claim) => claim.ack()));
      return (await get('')).text;
    };
    expect(await runTen(20)).not.toContain('has got slow');
    expect(await runTen(900)).toMatch(/task has got slow. The median of its runs is \d{3}ms, up from 20ms/);
    expect(await runTen(20)).not.toContain('has got slow');
    await app.advance('3m');
    expect((await get('')).text).not.toContain('has got slow');
  });

  it('finds an undo that was given up by its error', async () => {
    const refund = () => Promise.reject(new Error('refund API down'));
    const Order = define('order', {
      backoff: 0,
      run: (op) => op.step('charge', () => 1, { undo: refund }).then(() => op.fail('out of stock')),
    });
    const app = await runningApp(SQLITE.fresh(), [Order]);
    const { id } = await app.dispatch(Order);
    await reaches(app, id, 'failed');
    const { get } = clientOf(app);
    expect((await get('?view=operations&error=Refund')).ids).toEqual([id]);
    expect((await get('?view=failures&q=refund')).text).toContain('refund API down');
    expect((await get(`?view=operation&id=${id}`)).text).toMatch(
      /Cleanup Earlier attempts \(\d+\).*Undo charge given up/,
    );
  });

  it('reads the store once for all tabs that refresh together', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const { ask } = clientOf(app);
    const status = app.status.bind(app);
    let reads = 0;
    app.status = () => ++reads && status();
    await Promise.all(Array.from({ length: 10 }, () => ask('', 'GET', { 'operant-refresh': 'shared' })));
    expect(reads).toBe(1);
  });
});
