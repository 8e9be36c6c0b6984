import Sqlite from 'better-sqlite3';
import { describe, expect, it, onTestFinished } from 'vitest';
import { appOn, countsReach, define, runningApp } from '../support/apps.ts';
import { POSTGRES, SQLITE } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';
import { dumpOf } from '../support/dumps.ts';

/** Each gives the rows of the view, with times as dates and JSON parsed. */
const READERS = {
  PostgreSQL: async ({ store, namespace }) =>
    (await pgPool(store).query(`SELECT * FROM operant_${namespace}.records`)).rows,
  SQLite({ store, namespace }) {
    const file = new Sqlite(store.slice('sqlite:'.length), { readonly: true });
    onTestFinished(() => void file.close());
    const parse = ([name, value]) => {
      if (value !== null && name.endsWith('_at')) return [name, new Date(`${value}Z`)];
      return [name, /tags|payload|result|errors|logs/.test(name) ? JSON.parse(value) : value];
    };
    const rows = file.prepare(`SELECT * FROM operant_${namespace}_records`).all();
    return rows.map((row) => Object.fromEntries(Object.entries(row).map(parse)));
  },
};

describe.each([POSTGRES, SQLITE])('the view of records on $name', (backend) => {
  it('shows what the API does, in every state and with values of any length', async () => {
    const place = backend.fresh();
    const run = (op) => {
      op.logger.info('a\tline');
      if (op.payload === 'bad') throw new Error(`try ${op.attempt}`);
      return op.payload;
    };
    const Task = define('task', { tries: 2, backoff: 0, run });
    const app = appOn(place, [Task]);
    const odd = { text: 'tab\t, backslash \\t, "ü😀"\n' };
    const [, , , , held, canceled] = await app.scheduleMany(Task, [
      { payload: odd, id: 'chosen', key: 'k\t', tags: ['a', 'b"'], priority: -3 },
      { payload: ['long'.repeat(2000)] },
      { payload: 'bad' },
      { queue: 'unserved' },
      { at: '1h' },
      { at: '1h' },
      { at: '1h', payload: new Map() },
    ]);
    await Promise.all([app.hold(held.id), app.cancel(canceled.id), app.dispatch(Task, 1, { after: held })]);
    const operator = app.operator();
    const worker = app.worker({ queues: ['default'], maxOperations: 4 });
    await Promise.all([operator.start(), worker.start().then(() => worker.done)]);
    await operator.stop();

    const asJson = (value) => (value instanceof Map ? [...value] : (value ?? null));
    const expected = (await app.list()).items.map((record) => ({
      id: record.id,
      name: 'task',
      queue: record.queue,
      state: record.state,
      priority: record.priority,
      attempts: record.attempts,
      created_at: record.createdAt,
      should_run_at: record.shouldRunAt,
      queued_at: record.queuedAt,
      started_at: record.startedAt,
      finished_at: record.finishedAt,
      key: record.key,
      parent_id: record.parentId,
      tags: record.tags,
      payload: asJson(record.payload),
      result: asJson(record.result),
      errors: record.errors.map((error) =>
        expect.objectContaining({ ...error, at: +error.at, startedAt: expect.any(Number) }),
      ),
      logs: record.logs.map((line) => expect.objectContaining({ ...line, at: +line.at })),
    }));
    const byId = (a, b) => a.id.localeCompare(b.id);
    expect(new Set(expected.map(({ state }) => state)).size).toBe(7);
    expect((await READERS[backend.name](place)).sort(byId)).toEqual(expected.sort(byId));
  });

  it('shows as plain JSON what JSON lacks, also after a replacement, and keeps no copy after a deletion', async () => {
    const place = backend.fresh();
    const app = await runningApp(place, [define('task', { run: (op) => op.payload })]);
    const loop = { name: 'loop' };
    loop.self = loop;
    const values = [
      [{ total: 5, coupon: undefined }, { total: 5 }],
      [new Date(0), '1970-01-01T00:00:00.000Z'],
      [{ deep: [{ zero: -0, none: Number.NaN }, undefined] }, { deep: [{ zero: 0, none: null }, null] }],
      [
        [2n ** 70n, Buffer.from('hi'), new Set(['a']), new URL('https://example.com/')],
        ['1180591620717411303424', 'aGk=', ['a'], 'https://example.com/'],
      ],
      [
        { at: new Date(1), long: 'marker\t'.repeat(900) },
        { at: '1970-01-01T00:00:00.001Z', long: 'marker\t'.repeat(900) },
      ],
      [loop, { name: 'loop', self: '[Circular]' }],
    ];
    await app.schedule('task', '1h', new Set(['replaced']), { key: 0 });
    const records = await app.scheduleMany(
      'task',
      values.map(([payload], key) => ({ payload, key, ifExists: 'replace' })),
    );
    await countsReach(app, { finished: values.length });
    const rows = await READERS[backend.name](place);
    expect(
      records.map(({ id }) => rows.find((row) => row.id === id)).map(({ payload, result }) => [payload, result]),
    ).toEqual(values.map(([, json]) => [json, json]));
    await app.deleteMany({ name: 'task' });
    expect(await dumpOf(place)).not.toMatch(/marker|replaced|Circular|1970/);
  });
});

it('on PostgreSQL, shows the characters that a query cannot read as U+FFFD', async () => {
  const place = POSTGRES.fresh();
  await appOn(place, [define('task')]).dispatch('task', { text: '\0 \ud83d \ude00 😀 \\ud83d \\u0000 \u0001' });
  const sql = `SELECT payload::jsonb ->> 'text' AS text FROM operant_${place.namespace}.records`;
  expect((await pgPool(place.store).query(sql)).rows).toEqual([
    { text: '\ufffd \ufffd \ufffd 😀 \\ud83d \\u0000 \u0001' },
  ]);
});
