/** What version 0.2.0 stored of workflows, batches, strict order and shared limits opens, whole, and runs to the right end. */

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { describe, expect, it, onTestFinished } from 'vitest';
import { appOn, reaches } from '../support/apps.ts';
import { folder, REDIS } from '../support/backends.ts';
import { pgPool, redisClient } from '../support/clients.ts';
import { flowClasses, flowContentsOf, world } from './2/operations.mjs';
import { fixture, RESTORE } from './restore.ts';

const RESULTS = {
  asleep: 'ship',
  'in a step': 'in a step charge',
  'in its first step': 'in its first step charge',
  'in a race': 'hurry',
  'in a loop of races': ['a', 'b', 'c', 'pay'],
  'after a caught error': 'in cash',
  'after a forgotten error': 'card',
  'after a timeout': [undefined, 'late'],
  'failed at a timeout': 'at last',
  'with unread messages': [{ text: 'y'.repeat(3000) }, true],
  'awaiting a child': ['+', 'went'],
  'awaiting children': `${'+'.repeat(39)}-`,
  'after a failed child': ['letter', true],
  'failed with its children': ['+', 'mended'],
  'retried with its children': ['+', 'mended'],
  'blocking 2': 'delivered',
  'digest 1': 3,
  'debounced 1': 3,
  'ordered 3': undefined,
  'stacked 3': undefined,
};

/** Nothing that was done before is done again, and every undo that was left is done once. */
const DONE = {
  asleep: ['ship'],
  'in a race': ['hurry'],
  'in a loop of races': ['save 3', 'save 4'],
  'after a forgotten error': ['card'],
  'failed at a timeout': ['charge'],
  'to be canceled': ['undo charge', 'undo reserve'],
  'in an undo': ['undo charge', 'undo reserve'],
  'retrying an undo': ['undo charge'],
  'owing an undo': ['undo charge'],
  'in onFailure': ['tell again'],
  'behind its child/ship': ['undo label'],
  'behind its child': ['undo charge'],
};

async function runToTheEnd(app) {
  world.done = {};
  expect(await app.send('with unread messages', 'item', 0, { id: 'event 1' })).toBe(false);
  await app.queues.resume('default');
  await Promise.all([app.operator().start(), app.worker().start()]);
  for (const id of ['failed at a timeout', 'failed with its children', 'blocking 1']) await app.retry(id);
  // These wait out a backoff of centuries, the last once its crash has been noticed.
  for (const id of ['after a forgotten error', 'retrying an undo', 'debounced 1', 'in an undo'])
    await reaches(app, id, 'scheduled').then(() => app.reschedule(id, 'now'));
  await Promise.all([app.cancel('to be canceled'), app.undo('owing an undo'), app.dispatch('digest', 3)]);
  await app.send('in a loop of races', 'add', 'c');
  for (const [id, name, value] of [
    ['in a race', 'withdrawn', 'hurry'],
    ['in a loop of races', 'pay', 'pay'],
    ['after a caught error', 'paid', 'in cash'],
    ['after a timeout', 'ok', 'late'],
    ['failed at a timeout', 'ok', 'at last'],
    ['awaiting a child/second', 'go', 'went'],
    ['after a failed child', 'delivered'],
    ['ordered 1', 'go'],
  ])
    await app.send(id, name, value);

  for (const [id, result] of Object.entries(RESULTS)) {
    const record = await reaches(app, id, 'finished');
    if (result !== undefined) expect(record.result, id).toEqual(result);
  }
  for (const id of ['to be canceled', 'retrying an undo', 'owing an undo', 'behind its child'])
    await reaches(app, id, { state: 'canceled', undos: 0 });
  for (const id of ['in an undo', 'in onFailure']) await reaches(app, id, { state: 'failed', undos: 0 });
  expect(world.done).toEqual(DONE);
  expect(await app.counts()).toMatchObject({ waiting: 0, scheduled: 0, queued: 0, running: 0, failed: 3 });
}

const flowsOn = (place) => appOn({ namespace: 'flows', lease: '1s', ...place }, flowClasses());

describe.each(Object.keys(RESTORE))('the workflows in a %s store of format 2', (kind) => {
  it('are shown as they were, and run to the right end', async () => {
    const app = flowsOn({ store: await RESTORE[kind](2) });
    expect(await flowContentsOf(app)).toMatchObject(JSON.parse(fixture(`${kind}.flows.json`, 2)));
    const needs = Object.fromEntries((await app.attention()).map(({ kind, count }) => [kind, count]));
    expect(needs).toMatchObject({ 'owed-undo': 1, 'blocked-group': 1, 'paused-queue': expect.any(Number) });
    await runToTheEnd(app);
  });
});

it('imports an export file of version 1, whose workflows run to the right end', async () => {
  const [app, file] = [flowsOn(REDIS.fresh()), join(folder(), 'export.jsonl')];
  writeFileSync(file, fixture('export.jsonl', 2));
  await app.import(file);
  await runToTheEnd(app);
});

it('leaves each server refusing what a running process of format 2 would send', async () => {
  const [redis, postgres, sqlite] = await Promise.all(Object.values(RESTORE).map((restore) => restore(2)));
  for (const store of [redis, postgres, sqlite]) await appOn({ store }, []).migrate();
  // The scripts of format 2 compare this with their own number before each write.
  expect(await redisClient(redis).get('operant:{default}:format')).toBe('3');
  for (const call of [`apply(${Array(23).fill('NULL')})`, `take(${Array(8).fill('NULL')})`])
    await expect(pgPool(postgres).query(`SELECT * FROM operant.${call}`)).rejects.toThrow('NEWER_FORMAT');
  const file = new Sqlite(sqlite.slice('sqlite:'.length));
  onTestFinished(() => void file.close());
  for (const sql of ['DELETE FROM operant_operation_rows', 'INSERT INTO operant_entry_rows DEFAULT VALUES'])
    expect(() => file.exec(sql)).toThrow('NEWER_FORMAT');
  expect(file.prepare("SELECT state FROM operant_records WHERE id = 'held'").get()).toEqual({ state: 'held' });
});
