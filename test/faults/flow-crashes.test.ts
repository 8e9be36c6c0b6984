import { describe, expect, it } from 'vitest';
import { countsReach, payloads, reaches } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

describe.each(BACKENDS)('a crash on $name', (backend) => {
  /** Each role is a worker that must die. A healthy one follows. */
  async function crashing(roles, schedule) {
    const deployed = deployment(backend.fresh(), { withFlows: true, lease: 500 });
    const scheduled = await schedule(deployed.app);
    await deployed.start('operator');
    for (const ROLE of roles) expect((await deployed.spawn(['worker'], { ROLE }).exit).signal).toBe('SIGKILL');
    await deployed.start('worker');
    return { ...deployed, scheduled };
  }

  it('in an undo or in onFailure repeats that one, and no other', async () => {
    const { app, scheduled, events } = await crashing(['dies at undo seat', 'dies at onFailure'], async (producer) => {
      const { id } = await producer.dispatch('booking');
      await producer.send(id, 'verdict', 'sold out');
      return id;
    });
    await reaches(app, scheduled, { state: 'failed', undos: 0, errors: [{ message: 'sold out' }] });
    const counts = ['seat', 'charge', 'undo charge', 'undo seat', 'onFailure'].map((kind) => events(kind).length);
    expect(counts).toEqual([1, 1, 1, 2, 2]);
  });

  it('of the first of an ordered group holds back the rest', async () => {
    const { app, scheduled, events } = await crashing(['dies at event'], (producer) =>
      producer.scheduleMany('event', payloads(5)),
    );
    await countsReach(app, { finished: 5 });
    expect(events('event').map(({ id }) => id)).toEqual([scheduled[0], ...scheduled].map(({ id }) => id));
  });

  it('that one item of a batch keeps causing fails that one, and no other', async () => {
    const items = payloads(10).with(4, { payload: 'poison' });
    const { app, scheduled } = await crashing(Array(3).fill('dies at poison'), (producer) =>
      producer.scheduleMany('digest', items),
    );
    await countsReach(app, { finished: 9, failed: 1 });
    await reaches(app, scheduled[4].id, 'failed');
  });
});
