import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, define } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

describe.each(BACKENDS)('a bulk action on $name', (backend) => {
  it('refuses a filter that has a blank anywhere, and changes nothing', async () => {
    const Task = define('task');
    const app = appOn(backend.fresh(), [Task]);
    await app.dispatch(Task, { name: 'x', queue: 'x', where: 'x', user: {} });
    const blanks = [
      [{ name: undefined, where: { name: 'x' } }, 'name: undefined'],
      [{ queue: undefined, where: { queue: 'x' } }, 'queue: undefined'],
      [{ where: { user: { id: undefined } } }, 'where.user.id: undefined'],
      [{ where: { users: [{ id: undefined }] } }, 'where.users.0.id: undefined'],
      [{ state: ['scheduled', undefined] }, 'state.1: undefined'],
      [{ name: Task, where: undefined }, 'where: undefined'],
      [{ error: '' }, "error: ''"],
      [{}, 'is empty'],
      [{ state: 'scheduled', where: {} }, 'where: {}'],
      [{ where: { user: {} } }, 'where.user: {}'],
    ];
    for (const [filter, cause] of blanks) {
      for (const verb of ['deleteMany', 'cancelMany', 'retryMany'])
        await expect(app[verb](filter)).rejects.toThrow(cause);
      await expect(app.rescheduleMany(filter, '1h')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
    expect(await app.deleteMany({ where: { where: 'x' } })).toBe(1);
  });
});

it('refuses on the command line a filter that an empty variable has left blank', async () => {
  const { app, cli } = deployment(SQLITE.fresh());
  await app.dispatch('task', {});
  for (const filter of [
    ['--error', ''],
    ['--where', '{}'],
  ])
    expect(await cli('delete', '--yes', ...filter)).toMatchObject({ exitCode: 2 });
  expect(await app.counts()).toMatchObject({ scheduled: 1 });
});

it('refuses an error filter that is not a text, which would match every error', async () => {
  await expect(createTestApp({ operations: [] }).deleteMany({ error: [] })).rejects.toThrow('must be a text');
});
