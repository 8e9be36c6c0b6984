/** Places in which an erased person's data could stay behind. */
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, defineBatch, payloads, runningApp } from '../../support/apps.ts';
import { BACKENDS, SQLITE } from '../../support/backends.ts';
import { dumpOf } from '../../support/dumps.ts';

const ADA = 'ada@example.com';

describe.each(BACKENDS)('erasing on $name', (backend) => {
  it.each(['pruned', 'deleted'])('reaches the descendants of children that were %s', async (how) => {
    const place = backend.fresh();
    const keep = how === 'pruned' ? 0 : '1d';
    const Leaf = define('leaf', { keep: '1d' });
    const Lower = define('lower', { keep, run: (op) => op.call('leaf', Leaf, ADA) });
    const Upper = define('upper', { keep, run: (op) => op.call('lower', Lower) });
    const Root = define('root', { run: (op) => op.call('upper', Upper) });
    const app = await runningApp(place, [Root, Upper, Lower, Leaf], { lease: '1s' });
    await app.result(await app.dispatch(Root, undefined, { tags: ['user:7'] }));
    const removeMiddle = () => how === 'deleted' && Promise.all([Upper, Lower].map((name) => app.deleteMany({ name })));
    await expect.poll(async () => [await removeMiddle(), await app.counts()][1]).toMatchObject({ finished: 2 });
    expect(await app.erase({ tag: 'user:7' })).toMatchObject({ operations: 2, children: 1 });
    expect(await dumpOf(place)).not.toMatch(new RegExp(`${ADA}|"position`));
  });

  it.each([{ concurrency: 1 }, { ordered: true }])(
    'removes a group whose rate is used up, beside a limit with %j',
    async (first) => {
      const place = backend.fresh();
      const limit = [
        { name: 'tenant', by: () => 'acme', ...first },
        { name: 'person', by: (email) => email, rate: { max: 2, per: '1h' } },
      ];
      const app = await runningApp(place, [define('mail', { limit })]);
      for (const _ of [1, 2]) await app.result(await app.dispatch('mail', ADA));
      expect(await app.erase({ group: ADA })).toMatchObject({ operations: 2, limitGroups: 1 });
      expect(await dumpOf(place)).not.toContain(ADA);
    },
  );

  it.each(['gathering', 'canceled'])('removes the group of a batch whose item is %s', async (state) => {
    const place = backend.fresh();
    const Digest = defineBatch('digest', { batch: { size: 10, wait: '1h', by: ({ email }) => email }, run() {} });
    const app = await runningApp(place, [Digest]);
    const { id } = await app.dispatch(Digest, { email: ADA }, { tags: ['user:7'] });
    await countsReach(app, { waiting: 1 });
    if (state === 'canceled') await app.cancel(id);
    await app.erase({ tag: 'user:7' });
    expect(await dumpOf(place)).not.toContain(ADA);
  });
});

it("leaves no byte of a person in SQLite's file or its log", async () => {
  const place = SQLITE.fresh();
  const Task = define('task', { run: (op) => op.payload });
  const app = await runningApp(place, [Task]);
  const own = (n) => ({ payload: `${ADA} `.repeat(1 + n), tags: [ADA] });
  await app.scheduleMany(
    Task,
    payloads(600).map((item, n) => (n % 3 ? item : own(n))),
  );
  await countsReach(app, { finished: 600 });
  await appOn(place, []).erase({ tag: ADA });
  const files = ['', '-wal'].map((suffix) => place.store.slice('sqlite:'.length) + suffix).filter(existsSync);
  expect(files.filter((file) => readFileSync(file).includes(ADA))).toEqual([]);
  expect(await app.result(await app.dispatch(Task, 1))).toBe(1);
});
