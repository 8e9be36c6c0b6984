import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { appOn, define, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const run = ({ payload }) => payload;
const Old = define('greet', { run, payload: z.object({ name: z.string() }) });
const payload = z.object({ names: z.array(z.string()), loud: z.boolean() });
const upgrade = { 1: ({ name }) => ({ names: [name] }), 2: (old) => ({ ...old, loud: false }) };

describe.each(BACKENDS)('versions on $name', ({ fresh }) => {
  it('upgrade a payload that was stored under a former name, and keep its key and schedule', async () => {
    const place = fresh();
    const old = appOn(place, [Old]);
    const stored = await old.dispatch(Old, { name: 'Ada' }, { key: 'k' });
    await old.repeat(Old, { cron: '* * * * * *', payload: { name: 'Bo' } });
    const New = define('mail.greet', { run, queue: () => {}, payload, version: 3, upgrade, formerNames: ['greet'] });
    const app = appOn(place, [New]);
    expect((await app.dispatch(New, { names: [], loud: true }, { key: 'k' })).id).toBe(stored.id);
    const newer = await app.schedule(New, 'in 1h', { names: [], loud: true }, { key: 'other' });
    expect((await old.dispatch(Old, { name: 'Cy' }, { key: 'other' })).id).toBe(newer.id);
    await runningApp(place, [New]);
    expect(await app.result(stored)).toEqual({ names: ['Ada'], loud: false });
    await expect
      .poll(async () => (await app.list({ name: 'mail.greet', state: 'finished' })).items[0])
      .toMatchObject({ version: 3, result: { names: ['Bo'] } });
    expect(await app.unrepeat(New)).toBe(true);
  });

  it('leave a newer payload to a newer Operator and worker, at no cost of a try', async () => {
    const [place, New] = [fresh(), define('greet', { run, payload, version: 3, upgrade, tries: 1 })];
    await runningApp(place, [Old]);
    const app = appOn(place, [New]);
    const { id } = await app.dispatch(New, { names: [], loud: true });
    await reaches(app, id, { reason: expect.stringMatching(/an Operator that knows/) });
    await app.operator().start();
    await reaches(app, id, { reason: expect.stringMatching(/a worker that knows/) });
    await app.worker().start();
    await reaches(app, id, { state: 'finished', attempts: 1 });
  });

  it('are checked by the doctor only in part where there are many, unless all are asked for', async () => {
    const place = fresh();
    const [Loose, Gone] = [define('strict'), define('gone')];
    const old = appOn(place, [Loose, Gone]);
    await old.scheduleMany(Loose, [...payloads(21_000), { payload: 'text', at: '1h' }]);
    await old.schedule(Gone, '1h');
    const app = appOn(place, [define('strict', { payload: z.number() })]);
    const findings = async (options) => (await app.doctor(options)).filter(({ check }) => check === 'payloads');
    expect(await findings()).toMatchObject([
      { level: 'warning', fix: expect.stringContaining('--all-payloads') },
      { level: 'problem', message: expect.stringContaining('gone') },
    ]);
    expect(await findings({ allPayloads: true })).toMatchObject([
      { level: 'problem', message: expect.stringContaining('1 operation of strict') },
      { level: 'problem', message: expect.stringContaining('1 operation of gone') },
    ]);
  });

  it('are checked by the doctor before they fall due', async () => {
    const [place, Gone] = [fresh(), define('gone')];
    const old = appOn(place, [Old, Gone]);
    const [, soonest] = await old.scheduleMany(
      Old,
      ['2 days', '1 day'].map((at) => ({ payload: { name: 'Ada' }, at })),
    );
    await old.repeat(Gone, { key: 'acme', cron: '@daily' });
    const audit = async (...classes) =>
      (await appOn(place, classes).doctor()).filter(({ check }) => check === 'payloads');
    expect(await audit(define('greet', { payload }))).toMatchObject([
      { level: 'problem', message: expect.stringMatching(`2 operations of greet.*${soonest.id}.*payload.names`) },
      {
        level: 'problem',
        message: expect.stringMatching(/1 schedule of gone.*acme/),
        fix: expect.stringMatching(/formerNames/),
      },
    ]);
    expect(await audit(define('greet', { payload, version: 3, upgrade }), Gone)).toMatchObject([{ level: 'ok' }]);
  });
});

it.each([
  { version: 2 },
  { version: 4, upgrade: { 1: run, 3: run } },
  { upgrade: { 1: run } },
  { version: 0 },
  { formerNames: 'old' },
])('refuses %j', (options) => {
  expect(() => define('task', options)).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
});
