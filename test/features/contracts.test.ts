/** A client's contract may be old or partial. The class decides. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { contract } from 'operant/client';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { appOn, countsReach, define, defineBatch, gate, reaches } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { clientOn } from '../support/clients.ts';
import { dumpOf } from '../support/dumps.ts';

const Payload = z.object({ tenant: z.string(), n: z.number() });
const Bare = contract({ name: 'task', payload: Payload });
const by = ({ tenant }) => tenant;
const start = (app) => Promise.all([app.operator().start(), app.worker().start()]);
const items = (count, tenant = 'acme') => Array.from({ length: count }, (_, n) => ({ payload: { tenant, n } }));

describe.each(BACKENDS)('a contract with only a name and a schema, on $name', (backend) => {
  describe.each(['before', 'after'])('that is used %s the class has been deployed', (when) => {
    /** `produce` gets the client. */
    async function deploy(Class, produce) {
      const place = backend.fresh();
      const [app, client] = [appOn(place, [Class]), clientOn(place)];
      if (when === 'after') await start(app);
      const made = await produce(client);
      if (when === 'before') await start(app);
      return { app, client, made };
    }

    it("keeps the class's order, queue, tries and tags, and the options of the call", async () => {
      const seen = [];
      const Task = define('task', {
        payload: Payload,
        tries: 2,
        backoff: 30,
        tags: ({ tenant }) => [tenant],
        limit: { by, ordered: true },
        run(op) {
          seen.push(op.payload.n);
          if (op.payload.n % 10 === 1) throw new Error('down');
        },
      });
      const { app } = await deploy(Task, async (client) => {
        await Promise.all(items(10).map(({ payload }) => client.dispatch(Bare, payload)));
        await client.scheduleMany(
          Bare,
          items(20)
            .slice(10)
            .map((item) => ({ ...item, tries: 3 })),
        );
      });
      await countsReach(app, { finished: 18, failed: 2 });
      expect(seen).toEqual(items(20).flatMap(({ payload: { n } }) => Array({ 1: 2, 11: 3 }[n] ?? 1).fill(n)));
      expect(await app.counts({ tag: 'acme', group: 'acme' })).toMatchObject({ finished: 18, failed: 2 });
    });

    it("keeps the class's queue and limit", async () => {
      const finish = gate();
      const Task = define('task', {
        payload: Payload,
        queue: 'sync',
        limit: { by, concurrency: 2 },
        run: () => finish.opened,
      });
      const { app } = await deploy(Task, (client) => client.scheduleMany(Bare, [...items(6), ...items(1, 'globex')]));
      await expect.poll(() => app.counts({ queue: 'sync' })).toMatchObject({ running: 3, waiting: 4 });
      finish.open();
      await countsReach(app, { finished: 7 });
    });

    it("keeps the class's key, and leads each caller to the one result", async () => {
      const finish = gate();
      const Task = define('task', { payload: Payload, key: by, run: (op) => finish.opened.then(() => op.payload.n) });
      const { app, client, made } = await deploy(Task, (own) => own.scheduleMany(Bare, items(3)));
      await reaches(app, made[2].id, { state: 'canceled', duplicateOf: made[0].id });
      expect((await app.get(Task, { key: 'acme' })).id).toBe(made[0].id);
      finish.open();
      expect(await Promise.all(made.map((record) => client.result(record)))).toEqual([0, 0, 0]);
    });

    it("keeps the groups of the class's batch", async () => {
      const batches = [];
      const run = (all) => void batches.push(all.map(({ payload }) => payload.tenant).join());
      const Task = defineBatch('task', { payload: Payload, batch: { size: 2, wait: '1h', by }, run });
      const [a, b] = [items(2, 'a'), items(2, 'b')];
      const { app } = await deploy(Task, (client) => client.scheduleMany(Bare, [a[0], b[0], a[1], b[1]]));
      await countsReach(app, { finished: 4 });
      expect(batches.sort()).toEqual(['a,a', 'b,b']);
    });

    it.runIf(when === 'before')("keeps a default of the class's schema for every attempt", async () => {
      const seen = [];
      const payload = Payload.extend({ token: z.string().default(() => randomUUID()) });
      const run = (op) => seen.push(op.payload.token) === 1 && op.retry({ after: 1 });
      const { app } = await deploy(define('task', { payload, run }), (client) => client.scheduleMany(Bare, items(1)));
      await countsReach(app, { finished: 1 });
      expect(seen).toEqual([expect.any(String), seen[0]]);
    });
  });

  async function migrated(options) {
    const place = backend.fresh();
    const app = appOn(place, [define('task', { payload: Payload, ...options }), define('next')]);
    await app.migrate();
    return { app, place, client: clientOn(place) };
  }

  it('does not replace the work of a later call', async () => {
    const { app, client } = await migrated({ key: by, ifExists: 'replace', run: (op) => op.payload.n });
    const older = await client.dispatch(Bare, { tenant: 'acme', n: 1 });
    await sleep(20);
    await app.dispatch('task', { tenant: 'acme', n: 2 });
    await app.operator().queue();
    await start(app);
    expect(await app.result(older)).toBe(2);
  });

  it('loses no message and fails no dependant of an operation whose key turns out to be held', async () => {
    const { app, client } = await migrated({ key: by, run: (op) => op.receive('go') });
    const [holder, awaited, spare] = await client.scheduleMany(Bare, items(3));
    const early = await app.dispatch('next', undefined, { after: awaited });
    await client.send(awaited.id, 'go', 'early');
    await start(app);
    await reaches(app, spare.id, 'canceled');
    const late = await app.dispatch('next', undefined, { after: spare });
    await client.send(holder.id, 'go', 'first');
    expect(await Promise.all([holder, awaited, early, late].map((record) => app.result(record)))).toEqual([
      'first',
      'early',
      undefined,
      undefined,
    ]);
  });

  it("is refused a schedule that would lack the class's key, and hides nothing from erase", async () => {
    const { app, client, place } = await migrated({ key: by, tags: ({ tenant }) => [tenant] });
    const schedule = { cron: '@daily', payload: { tenant: 'acme', n: 0 } };
    await expect(client.repeat(Bare, schedule)).rejects.toThrow('Give repeat() a key');
    await client.repeat(Bare, { ...schedule, key: 'own' });
    await client.schedule(Bare, '1d', schedule.payload);
    expect(await app.erase({ tag: 'acme' })).toMatchObject({ operations: 1, schedules: 1 });
    expect(await dumpOf(place)).not.toContain('acme');
  });

  it('gives a first limit to the operations that an older class has stored', async () => {
    const place = backend.fresh();
    await appOn(place, [define('task')]).scheduleMany('task', items(5));
    const app = appOn(place, [define('task', { limit: { by, rate: { max: 2, per: '1h' } } })]);
    await start(app);
    await countsReach(app, { finished: 2, waiting: 3 });
  });
});
