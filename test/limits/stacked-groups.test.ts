/** An operation under several limits is in a group of each. */
import { describe, expect, it } from 'vitest';
import { clientOf } from '../dashboard/requests.ts';
import { aborted, countsReach, define, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { dumpOf } from '../support/dumps.ts';

const Hook = define('hook', {
  backoff: '1h',
  limit: [
    { name: 'endpoint', by: ({ endpoint }) => endpoint, ordered: true },
    { name: 'tenant', by: ({ tenant }) => tenant, concurrency: 1 },
  ],
  run: (op) => (op.payload.error ? Promise.reject(new Error(op.payload.error)) : aborted(op.signal)),
});
const hook = (tenant, endpoint, error) => ({ payload: { tenant, endpoint, error } });

describe.each(BACKENDS)('stacked limits on $name', (backend) => {
  it('have filters match the group of any of them', async () => {
    const place = backend.fresh();
    const app = await runningApp(place, [Hook]);
    await app.scheduleMany(Hook, [hook('acme', 'a'), hook('acme', 'b'), hook('globex', 'c'), hook('globex', 'c')]);
    await countsReach(app, { running: 2, waiting: 2 });
    for (const group of ['acme', 'globex', 'c']) expect((await app.list({ group })).items).toHaveLength(2);
    expect(await app.cancelMany({ group: 'globex' })).toBe(2);
    expect(await app.erase({ group: 'acme' })).toMatchObject({ operations: 2 });
    expect(await dumpOf(place)).not.toContain('acme');
  });

  it('name the one that holds an operation', async () => {
    const app = await runningApp(backend.fresh(), [Hook]);
    await app.dispatch(Hook, hook('acme', 'a').payload);
    await countsReach(app, { running: 1 });
    const [first, second] = await app.scheduleMany(Hook, [hook('acme', 'b'), hook('acme', 'b')]);
    await countsReach(app, { waiting: 2 });
    expect((await app.get(first.id)).reason).toBe("Waiting for a place under its limit 'tenant', in the group 'acme'.");
    expect((await app.get(second.id)).reason).toMatch(new RegExp(`${first.id} is first.*limit 'tenant'`));
  });

  it('show a tenant that has only waiting work, and the limit that holds it', async () => {
    const limit = [
      { name: 'api', concurrency: 1 },
      { name: 'tenant', by: (tenant) => tenant, concurrency: 2 },
    ];
    const app = await runningApp(backend.fresh(), [define('sync', { limit, run: (op) => aborted(op.signal) })]);
    await app.dispatch('sync', 'acme');
    await countsReach(app, { running: 1 });
    await app.dispatch('sync', 'globex');
    await countsReach(app, { waiting: 1 });
    await expect
      .poll(async () => (await clientOf(app).get('?view=limits&q=globex')).text)
      .toMatch(/tenant “globex” 1 The limit api/);
  });

  it('show a tenant that has only waiting work, and the error that holds it', async () => {
    const app = await runningApp(backend.fresh(), [Hook]);
    await app.scheduleMany(Hook, [hook('globex', 'shop', 'The receiver answered 410'), hook('globex', 'shop')]);
    await countsReach(app, { scheduled: 1, waiting: 1 });
    const { get } = clientOf(app);
    for (const search of ['globex', 'shop'])
      await expect
        .poll(async () => (await get(`?view=limits&q=${search}`)).text)
        .toMatch(new RegExp(`“${search}” 1 .*keeps failing: “The receiver answered 410”`));
  });
});
