import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { once } from 'es-toolkit';
import fc from 'fast-check';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, payloads, reaches, runningApp } from '../../support/apps.ts';
import { folder, POSTGRES, REDIS, SQLITE } from '../../support/backends.ts';
import { deployment } from '../../support/processes.ts';
import { contentsOf, fill, shop } from './shop.ts';

const newFile = () => join(folder(), 'export.jsonl');
const Task = define('task');

async function finishesTheShop(place) {
  const { operations, done } = shop();
  const app = await runningApp(place, operations, { lease: 1000 });
  expect(await app.send('order', 'note', 'again', { id: 3 })).toBe(false);
  expect((await app.dispatch('task', 0, { key: 'taken' })).id).toBe('keyed');
  await app.send('order', 'paid', 'in full');
  await app.reschedule('first', 'now');
  await app.setLimit('mail', { group: 'acme', rate: { max: 100, per: '1d' } });
  expect(await app.result('order')).toEqual({ parts: 70, notes: 20, paid: 'in full', long: 5000 });
  expect(await app.result('fan-in')).toBe(70);
  for (const id of ['queued', 'claimed', 'mail 3']) await reaches(app, id, 'finished');
  expect(done.filter((name) => name.startsWith('step'))).toEqual([]);
  expect(done.filter((name) => name.startsWith('event'))).toEqual(['event 1', 'event 2', 'event 3']);
  expect(await app.get('paused')).toMatchObject({ startedAt: null });
  expect(await app.get('rationed 2')).toMatchObject({ state: 'waiting' });
  await app.send('nap', 'wake');
  await reaches(app, 'nap', 'finished');
}

it.each(
  [
    [SQLITE, POSTGRES],
    [POSTGRES, REDIS],
    [REDIS, SQLITE],
  ].map(([from, to]) => ({ from, to })),
)('moves all from $from.name to $to.name without the classes, and the work goes on', async ({ from, to }) => {
  const [source, target, file] = [from.fresh(), to.fresh(), newFile()];
  await fill(source);
  const [old, next] = [appOn(source, []), appOn(target, [])];
  const exported = await old.export(file);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const imported = await next.import(file);
  expect(imported).toEqual({
    operations: exported.operations,
    schedules: 2,
    existing: 0,
    conflicts: 0,
    conflicting: [],
  });
  expect(await contentsOf(next)).toEqual(await contentsOf(old));
  expect(await next.import(file)).toMatchObject({ operations: 0, existing: exported.operations, conflicts: 0 });
  await finishesTheShop(target);
});

it('opens a file of version 1', async () => {
  const target = SQLITE.fresh();
  const app = appOn(target, []);
  await app.import(new URL('version-1.jsonl', import.meta.url).pathname);
  expect(await app.get('failed')).toMatchObject({
    payload: { when: new Date(0), text: 'é\u2028' },
    tags: ['a'],
    errors: [{ message: 'refused' }, { message: 'refused' }],
    logs: [{ message: 'Trying.' }, { message: 'Trying.' }],
  });
  expect(await app.steps('order')).toHaveLength(20);
  expect(await app.send('order', 'note', 'again', { id: 3 })).toBe(false);
  expect((await app.schedules()).items).toMatchObject([{ key: 'hourly' }, { key: 'paused', paused: true }]);
});

describe('an export', () => {
  it('fails if an operation changes meanwhile, and leaves the earlier file', async () => {
    const place = SQLITE.fresh();
    const [app, file] = [appOn(place, [Task]), newFile()];
    const [first] = await app.scheduleMany(Task, payloads(3000));
    await app.export(file);
    const earlier = readFileSync(file, 'utf8');
    const onProgress = once(() => app.send(first.id, 'late'));
    await expect(app.export(file, { onProgress })).rejects.toMatchObject({
      code: 'WRONG_STATE',
      message: expect.stringMatching(/Stop all Operators and workers/),
    });
    expect([readFileSync(file, 'utf8') === earlier, existsSync(`${file}.partial`)]).toEqual([true, false]);
  });

  it('does not replace a backup with that of an empty store', async () => {
    const [app, file] = [appOn(SQLITE.fresh(), [Task]), newFile()];
    await app.export(file);
    await app.export(file);
    await app.dispatch(Task);
    await app.export(file);
    await expect(appOn(SQLITE.fresh(), []).export(file)).rejects.toThrow(/this store has none/);
  });

  it('replaces no other kind of file, and names a folder that is missing', async () => {
    const [app, file] = [appOn(SQLITE.fresh(), []), newFile()];
    writeFileSync(file, 'precious');
    await expect(app.export(file)).rejects.toThrow(/exists and is not an export/);
    await expect(app.export(join(folder(), 'no/such.jsonl'))).rejects.toThrow(/Cannot write .*such.jsonl: ENOENT/);
    expect(readFileSync(file, 'utf8')).toBe('precious');
  });
});

describe('an import', () => {
  async function exported(count = 10) {
    const [app, file] = [createTestApp({ operations: [Task] }), newFile()];
    await app.scheduleMany(Task, payloads(count));
    await app.export(file);
    return { file, lines: readFileSync(file, 'utf8').trimEnd().split('\n') };
  }

  it.each([
    ['is cut between lines', (lines) => lines.slice(0, 5), /is cut off after line 5/],
    ['is cut within a line', (lines) => [...lines.slice(0, 5), lines[5].slice(0, 40)], /is cut off in line 6/],
    ['lacks a line', (lines) => lines.toSpliced(3, 1), /is damaged at line 4/],
    ['is there twice', (lines) => [...lines, ...lines], /goes on at line 13/],
    ['is empty', () => [], /is empty/],
    ['is something else', () => ['{"userId": 7}'], /is not a file of "operant export"/],
    ['is from a later version', (lines) => [lines[0].replace('"version":2', '"version":3')], /has version 3/],
  ])('changes nothing if the file %s', async (_, spoil, message) => {
    const [{ file, lines }, app] = [await exported(), createTestApp({ operations: [] })];
    writeFileSync(file, spoil(lines).join('\n'));
    await expect(app.import(file)).rejects.toThrow(message);
    expect(await app.counts()).toMatchObject({ scheduled: 0 });
  });

  it('names the line of any character that was changed', async () => {
    const [{ file, lines }, app] = [await exported(), createTestApp({ operations: [] })];
    const change = async (index, offset) => {
      const [line, at] = [lines[index], offset % lines[index].length];
      writeFileSync(file, lines.with(index, `${line.slice(0, at)}§${line.slice(at + 1)}`).join('\n'));
      await expect(app.import(file)).rejects.toThrow(`line ${index + 1}`);
    };
    await fc.assert(fc.asyncProperty(fc.nat(lines.length - 1), fc.nat(), change), { seed: 1, numRuns: 60 });
  });

  it('takes the file as Windows may save it', async () => {
    const { file, lines } = await exported();
    writeFileSync(file, `\ufeff${lines.join('\r\n\r\n')}\r\n`);
    expect(await createTestApp({ operations: [] }).import(file)).toMatchObject({ operations: 10 });
  });

  it('overwrites nothing, and names what it left out', async () => {
    const Limited = define('limited', { limit: { concurrency: 1 } });
    const [old, next] = [0, 1].map(() => createTestApp({ operations: [Task, Limited] }));
    for (const [n, app] of [old, next].entries()) {
      await app.schedule(Task, '1d', n, { id: 'same' });
      await app.repeat(Task, { key: 'same', cron: `${n} * * * *` });
      await app.setLimit(Limited, { concurrency: n + 2 });
      await app.dispatch(Task);
      await app.drain();
    }
    await old.queues.pause('default');
    const file = newFile();
    await old.export(file);
    const { conflicting, operations } = await next.import(file);
    expect([operations, conflicting.toSorted()]).toEqual([
      1,
      ["the numbers of the limit 'limited'", "the operation 'same'", "the schedule of task with the key 'same'"],
    ]);
    expect(await next.get('same')).toMatchObject({ payload: 1 });
    expect(await next.queues.list()).toMatchObject([{ name: 'default', paused: true }]);
  });

  it('holds an operation whose key is taken, and no other', async () => {
    const [[old, next], file] = [[0, 1].map(() => createTestApp({ operations: [Task] })), newFile()];
    for (const key of ['taken', 'free again']) await old.schedule(Task, '1d', 0, { key, id: key });
    const holder = await next.schedule(Task, '1d', 0, { key: 'taken' });
    await next.cancel((await next.schedule(Task, '1d', 0, { key: 'free again' })).id);
    await old.export(file);
    expect(await next.import(file)).toMatchObject({ operations: 2, conflicting: [expect.stringContaining("'taken'")] });
    await next.advance('1d');
    const states = await Promise.all([holder.id, 'taken', 'free again'].map(async (id) => (await next.get(id)).state));
    expect(states).toEqual(['finished', 'held', 'finished']);
  });

  it('does not leave the later messages of an operation that the store has already', async () => {
    const [old, next] = [0, 1].map(() => createTestApp({ operations: [Task] }));
    const [{ id }, file] = [await old.schedule(Task, '1d'), newFile()];
    for (let copies = 0; copies < 2; copies++) {
      await old.export(file);
      await next.import(file);
      for (let n = 0; n < 20; n++) await old.send(id, 'note', n, { id: n });
    }
    for (let n = 0; n < 20; n++) expect(await next.send(id, 'note', n, { id: n })).toBe(true);
  });

  it('refuses a store on which a worker is running', async () => {
    const app = await runningApp(SQLITE.fresh(), [Task]);
    await expect(app.import((await exported()).file)).rejects.toThrow(/Running now: .*a worker \(process \d+/);
  });

  it('can be run again after a kill, and nothing starts until it has', async () => {
    const { file } = await exported(30_000);
    const { app, spawn, cli } = deployment(POSTGRES.fresh());
    await app.migrate();
    const first = spawn(['import', file]);
    await expect.poll(async () => (await app.counts()).scheduled, { interval: 5 }).toBeGreaterThan(0);
    first.signal('SIGKILL');
    await first.exit;
    await expect(app.operator().start()).rejects.toThrow(/run "operant import" again/);
    expect(await app.doctor()).toContainEqual(expect.objectContaining({ check: 'import', level: 'problem' }));
    await expect(app.export(newFile())).rejects.toThrow(/run "operant import" again/);
    await expect(app.worker().start()).rejects.toThrow(/run "operant import" again/);
    expect((await cli('import', file)).stdout).toMatch(
      /^Imported [\d,]+ operations .* It had [\d,]+ operations of the file already/,
    );
    await countsReach(app, { scheduled: 30_000 });
    await app.worker().start();
    const { stdout, stderr } = await cli('export', newFile());
    expect([stdout, stderr]).toEqual([
      expect.stringMatching(/^Exported 30,000 operations/),
      expect.stringMatching(/still work on the store: a worker/),
    ]);
  });
});
