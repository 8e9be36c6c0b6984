/** A write applies, another process changes the same operation, and only then does the writer learn that its reply is lost. */
import { Relay } from '@operant/servers';
import { describe, expect, inject, it, onTestFinished } from 'vitest';
import { appOn, define, reaches } from '../support/apps.ts';
import { freshNamespace } from '../support/backends.ts';

const Dependant = define('dependant');

describe.each(['redis', 'postgres'])('a reply from %s that is lost while the operation gets a dependant', (server) => {
  async function setUp(Class, hasApplied) {
    const relay = await Relay.to(inject(server));
    onTestFinished(() => relay.close());
    const place = { store: inject(server), transport: inject('redis'), namespace: freshNamespace(), lease: '2s' };
    const direct = appOn(place, [Class, Dependant]);
    const { id } = await direct.dispatch(Class);
    await direct.operator().queue();
    let losing;
    let isLost = false;
    const lose = async () => {
      await direct.schedule(Dependant, '1h', undefined, { after: id });
      relay.cut();
      isLost = true;
    };
    relay.beforeReply = async () => {
      if (isLost || !hasApplied(await direct.get(id))) return;
      losing ??= lose();
      await losing;
    };
    onTestFinished(() => expect(isLost).toBe(true));
    return { id, direct, app: appOn({ ...place, store: relay.url }, [Class]) };
  }
  const isClaimed = ({ state }) => state === 'running';

  it.each([
    ['a worker', (app) => app.worker().start()],
    ['runNow', (app, id) => app.runNow(id)],
  ])('to the claim of %s still lets it run once', async (_, start) => {
    let runs = 0;
    const { app, direct, id } = await setUp(define('once', { onInterrupt: 'fail', run: () => ++runs }), isClaimed);
    await start(app, id);
    expect([await direct.result(id), (await direct.get(id)).attempts]).toEqual([1, 1]);
  });

  it("to a consumer's claim still gives it the operation", async () => {
    const { app, id } = await setUp(define('once', { onInterrupt: 'fail' }), isClaimed);
    const [claim] = await app.claim({ lease: '1m' });
    expect([claim.record.id, await claim.ack()]).toEqual([id, true]);
  });

  it("to a consumer's ack says that it applied", async () => {
    const { app } = await setUp(define('task'), ({ state }) => state === 'finished');
    const [claim] = await app.claim({ lease: '1m' });
    expect(await claim.ack()).toBe(true);
  });

  it('to a step stores the step once', async () => {
    const { app, direct, id } = await setUp(
      define('task', { run: (op) => op.step('a', () => 1) }),
      ({ steps }) => steps > 0,
    );
    await app.worker().start();
    await reaches(direct, id, 'finished');
    expect(await direct.steps(id)).toEqual([{ name: 'a', result: 1 }]);
  });

  it('to an ending still fires its event', async () => {
    const { app, id } = await setUp(define('task'), ({ state }) => state === 'finished');
    const finished = new Promise((resolve) => app.on('finished', resolve));
    await app.worker().start();
    expect((await finished).id).toBe(id);
  });
});
