/** What versions 0.1.0 and 0.2.0 stored with the features of 0.1.0 opens, whole, and its unfinished work runs. */
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, reaches } from '../support/apps.ts';
import { contentsOf, done, operationsOf } from './1/operations.mjs';
import { fixture, RESTORE } from './restore.ts';

const FIXTURES = [1, 2].flatMap((format) => Object.keys(RESTORE).map((kind) => [kind, format]));

describe.each(FIXTURES)('a %s store of format %i', (kind, format) => {
  it('shows every record as it was, and runs what is unfinished', async () => {
    const store = await RESTORE[kind](format);
    const expected = JSON.parse(fixture(`${kind}.contents.json`, format));
    expect(Object.values(expected.counts).filter((count) => count > 0)).toHaveLength(8);
    expect(await contentsOf(appOn({ store }, operationsOf(1)))).toMatchObject(expected);

    // The jobs that were in the transport need no Operator.
    const app = appOn({ store, lease: '1s' }, operationsOf(2));
    done.length = 0;
    await app.worker().start();
    await expect.poll(() => app.counts({ queue: 'backlog' })).toMatchObject({ finished: 220 });
    expect((await app.dispatch('task', {}, { key: 'unique' })).id).toBe('unique');

    await app.operator().start();
    expect(await app.result('running')).toMatchObject({ steps: ['d in 1'] });
    await reaches(app, 'running once', { state: 'failed', errors: [{ code: 'INTERRUPTED' }] });
    expect(await app.get('paused')).toMatchObject({ state: 'queued' });
    await Promise.all([app.queues.resume('paused'), app.unhold('held'), app.retry('failed')]);
    for (const id of ['postponed', 'sparing', 'versioned', 'retrying']) await app.reschedule(id, 'now');
    // It has used one try, of the three that were the default in format 1 and the ten since.
    await reaches(app, 'retrying', { state: 'scheduled', attempts: 2 });
    await app.reschedule('retrying', 'now');
    await reaches(app, 'retrying', { state: format === 1 ? 'failed' : 'scheduled', attempts: 3 });

    const results = {
      failed: { steps: ['a in 1'] },
      postponed: { steps: ['b in 1', 'c in 1'] },
      versioned: { payload: { to: ['ada@example.com'] } },
      sparing: { dependencies: 1 },
      dependant: { dependencies: 2 },
      'fan-in': { dependencies: 70 },
      ...Object.fromEntries(
        ['due', 'held', 'paused', 'claimed', 'successor', 'limited 1', 'limited 2', 'limited 3'].map((id) => [id, {}]),
      ),
    };
    for (const [id, result] of Object.entries(results)) expect(await app.result(id), id).toMatchObject(result);
    await countsReach(app, { scheduled: format, waiting: 0, queued: 0, running: 0, held: 0 });
    await expect.poll(() => app.get('spared')).toBeUndefined();
    expect([done, (await app.get('window')).state]).toEqual([[], 'scheduled']);
  });
});
