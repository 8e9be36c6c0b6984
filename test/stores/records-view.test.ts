import Sqlite from 'better-sqlite3';
import { describe, expect, it, onTestFinished } from 'vitest';
import { appOn, define } from '../support/apps.ts';
import { POSTGRES, SQLITE } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';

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

    const asJson = (value) => (value === undefined || value instanceof Map ? null : value);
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
      errors: record.errors.map((error) => ({ ...error, at: +error.at, startedAt: expect.any(Number) })),
      logs: record.logs.map((line) => expect.objectContaining({ ...line, at: +line.at })),
    }));
    const byId = (a, b) => a.id.localeCompare(b.id);
    expect(new Set(expected.map(({ state }) => state)).size).toBe(7);
    expect((await READERS[backend.name](place)).sort(byId)).toEqual(expected.sort(byId));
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
