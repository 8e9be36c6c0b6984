import { setTimeout as sleep } from 'node:timers/promises';
import { Relay, startRedis } from '@operant/servers';
import { Operation, operation } from 'operant';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { parseAddress } from '../../packages/operant/src/address.ts';
import { openStore } from '../../packages/operant/src/drivers.ts';
import { aborted, appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { owned, POSTGRES_REDIS, REDIS, SQLITE } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';
import { deployment } from '../support/processes.ts';

const Task = define('task');

describe('nothing is held up by', () => {
  it("dispatches that wait for an id in a user's open transaction", async () => {
    const place = POSTGRES_REDIS.fresh();
    const [app, tx] = [await runningApp(place, [Task]), await pgPool(place.store).connect()];
    await tx.query('BEGIN');
    await app.dispatch(Task, 1, { id: 'k', tx });
    const waiting = [];
    while (waiting.length < 3) {
      waiting.push(app.dispatch(Task, 1, { id: 'k' }));
      await app.result(await app.dispatch(Task));
    }
    await tx.query('COMMIT');
    tx.release();
    expect((await Promise.all(waiting)).map(({ id }) => id)).toEqual(['k', 'k', 'k']);
  });

  it('thousands of jobs of a class that the worker lacks', async () => {
    const Fresh = define('fresh', { priority: 1 });
    const place = REDIS.fresh();
    const next = appOn(place, [Task, Fresh]);
    await next.scheduleMany(
      Fresh,
      Array.from({ length: 3000 }, (_, n) => ({ payload: n, priority: 1 + (n % 1000) })),
    );
    const known = await next.dispatch(Task);
    await next.operator().queue();
    await appOn(place, [Task]).worker({ concurrency: 1 }).start();
    await reaches(next, known.id, 'finished');
  });

  it('an operation that must run alone, while a long run waits for other work', async () => {
    const suspectQueued = gate();
    const Parent = define('parent', {
      run: async (op) => suspectQueued.opened.then(async () => op.app.result(await op.app.dispatch(Task))),
    });
    const place = SQLITE.fresh();
    const app = await runningApp(place, [Task, Parent]);
    const [parent, suspect] = [await app.dispatch(Parent), await app.schedule(Task, '1h')];
    await reaches(app, parent.id, 'running');
    const store = await openStore(parseAddress('store', place.store), place.namespace, app.logger);
    const [row] = await store.read([suspect.id]);
    await store.commit([[{ key: row.id, before: row, after: { ...row, crashes: 2 } }]]).finally(() => store.close());
    await app.reschedule(suspect.id, 'now');
    await reaches(app, suspect.id, 'queued');
    suspectQueued.open();
    await countsReach(app, { finished: 3 });
  });

  it('an asynchronous schema that never settles in the Operator', async () => {
    let hangs = false;
    const Hanging = define('hanging', {
      tries: 1,
      queue: () => {},
      payload: z.any().refine(() => (hangs ? new Promise(() => {}) : Promise.resolve(true))),
    });
    const app = appOn(SQLITE.fresh(), [Task, Hanging], { lease: 400 });
    await app.scheduleMany(Hanging, payloads(20));
    await app.dispatch(Task);
    hangs = true;
    expect(await app.operator().queue()).toMatchObject({ queued: 1, refused: 20 });
  });
});

describe('a run', () => {
  it('whose claim is answered only after the grace is put back as never started', async () => {
    const [claiming, answer] = [gate(), gate()];
    const Once = define('once', { onInterrupt: 'fail' });
    const place = REDIS.fresh();
    const [app, relay] = [appOn(place, [Once]), await Relay.to(place.store)];
    onTestFinished(() => relay.close());
    const { id } = await app.dispatch(Once);
    await app.operator().queue();
    relay.beforeReply = async () => (await app.get(id)).state === 'running' && (claiming.open() ?? answer.opened);
    const worker = appOn({ ...place, store: relay.url, transport: place.store }, [Once]).worker();
    await worker.start();
    await claiming.opened;
    const stopped = worker.stop({ grace: 0 });
    await sleep(20);
    answer.open();
    await stopped;
    expect(await app.get(id)).toMatchObject({ state: 'scheduled', attempts: 0, errors: [] });
  });

  it('that was canceled is aborted even if a retry has claimed its id again', async () => {
    const abortedAttempts = [];
    const Long = define('long', { run: (op) => aborted(op.signal).then(() => abortedAttempts.push(op.attempt)) });
    const app = await runningApp(REDIS.fresh(), [Long]);
    const { id } = await app.dispatch(Long);
    await reaches(app, id, 'running');
    await app.cancel(id);
    await app.retry(id);
    await expect.poll(() => abortedAttempts).toEqual([1]);
  });

  it('does not begin once its attempt has timed out in an asynchronous schema', async () => {
    const [parsed, runs] = [gate(), []];
    let parsing = Promise.resolve();
    const Slow = define('slow', {
      timeout: 30,
      tries: 1,
      payload: z.any().refine(() => parsing.then(() => true)),
      run: () => runs.push(1),
    });
    const app = appOn(SQLITE.fresh(), [Slow, Task]);
    const { id } = await app.dispatch(Slow, 1);
    parsing = parsed.opened;
    await Promise.all([app.operator().start(), app.worker({ concurrency: 1 }).start()]);
    await reaches(app, id, 'failed');
    parsed.open();
    await app.result(await app.dispatch(Task));
    expect(runs).toEqual([]);
  });

  it('fails if its hook is a field, which no Operator would call', async () => {
    const Arrow = operation({ name: 'arrow' })(
      class extends Operation {
        queue = () => {};
        run() {}
      },
    );
    await expect(appOn(SQLITE.fresh(), [Arrow]).dispatchNow(Arrow)).rejects.toThrow('Write it as a method');
  });

  it("that blocks within its timeout is not killed for a neighbour's", async () => {
    const { app, start, sees } = deployment(SQLITE.fresh(), { lease: '3s' });
    await start('start');
    await app.dispatch('task', { wait: 60_000 }, { timeout: '1.5s', tries: 1 });
    await sees('run');
    const { id } = await app.dispatch('task', { spin: 4000 });
    await reaches(app, id, { state: 'finished', attempts: 1 });
  });
});

describe('stopping', () => {
  it('lets the last runs use dispatchNow, and leaves nothing running', async () => {
    const closing = gate();
    const Parent = define('parent', { run: (op) => closing.opened.then(() => op.app.dispatchNow(Task)) });
    const place = SQLITE.fresh();
    const app = await runningApp(place, [Task, Parent]);
    await reaches(app, (await app.dispatch(Parent)).id, 'running');
    const closed = app.close();
    closing.open();
    await closed;
    expect(await appOn(place, []).counts()).toMatchObject({ finished: 2, running: 0 });
    await expect(app.dispatchNow(Task)).rejects.toMatchObject({ code: 'CLOSED' });
  });

  it('while it is still connecting, and starting again, leaves one worker and then none', async () => {
    const server = await owned(startRedis());
    const app = appOn({ store: server.url }, [Task]);
    const worker = app.worker();
    server.signal('SIGSTOP');
    const first = worker.start();
    await worker.stop();
    const second = worker.start();
    server.signal('SIGCONT');
    await Promise.all([first, second, worker.ready]);
    await worker.stop();
    await expect.poll(async () => (await app.status()).workers, { timeout: 10_000 }).toEqual([]);
  });
});
