import { request } from 'node:http';
import { createDashboard } from 'operant/dashboard';
import { describe, expect, it } from 'vitest';
import { appOn, define } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';
import { clientOf } from './requests.ts';

const Task = define('task');

describe('operant dashboard', () => {
  it('wants its token, its own Host and its own origin', async () => {
    const { app, spawn } = deployment(SQLITE.fresh());
    const { id } = await app.schedule('task', '1h');
    const server = spawn(['dashboard', '--port', '0']);
    await server.prints(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[\w-]{32}\n/);
    const url = new URL(server.output().trim());
    const authorization = `Bearer ${url.searchParams.get('token')}`;
    const status = (method, headers) =>
      new Promise((resolve) =>
        request(`${url.origin}/?do=act&verb=cancel&operation=${id}`, { method, headers }, (response) =>
          resolve(response.resume().statusCode),
        ).end(),
      );
    expect(
      await Promise.all([status('GET'), status('POST'), status('POST', { authorization: 'Bearer wrong' })]),
    ).toEqual([401, 401, 401]);
    for (const headers of [
      { origin: 'http://other.example' },
      { origin: 'null' },
      { 'sec-fetch-site': 'same-site' },
      { host: 'other.example' },
    ]) {
      expect(await status('POST', { authorization, ...headers })).toBe(403);
    }
    expect([await status('GET', { authorization }), (await app.get(id)).state]).toEqual([200, 'scheduled']);
    expect([await status('POST', { authorization, origin: url.origin }), (await app.get(id)).state]).toEqual([
      200,
      'canceled',
    ]);
  });
});

describe('a mounted dashboard', () => {
  const ask = (dashboard, query, method = 'GET') =>
    dashboard.fetch(new Request(`http://localhost/admin/jobs?${query}`, { method }));

  it('needs authentication, takes only true for a yes, and can be read-only', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const { id } = await app.dispatch(Task);
    expect(() => createDashboard(app, {})).toThrow('authenticate');
    expect((await ask(createDashboard(app, { authenticate: () => 'yes' }), '')).status).toBe(401);
    const readOnly = createDashboard(app, { authenticate: async () => true, readOnly: true });
    expect((await ask(readOnly, `do=act&verb=cancel&operation=${id}`, 'POST')).status).toBe(403);
    await app.queues.pause('default');
    await app.repeat(Task, { cron: '@daily' });
    const { goTo } = await clientOf(app).select('cancel', 'name=task');
    const views = [`operation&id=${id}`, 'operations', 'queues', 'schedules', 'limit&name=task', 'failures'];
    for (const query of [goTo, ...views.map((view) => `?view=${view}`)])
      expect((await clientOf(app, { readOnly: true }).get(query)).html, query).not.toMatch(/data-post|method="post"/);
  });

  it.each(BACKENDS)('masks secrets on every page, at any depth, on $name', async (backend) => {
    const secrets = {
      deep: [{ apiKey: 'hunter2' }],
      headers: new Map([['Authorization', 'hunter2']]),
      url: 'postgres://app:hunter2@db/x?token=hunter2',
      args: ['--password', 'hunter2'],
      shown: 'visible',
    };
    const Leaky = define('leaky', {
      run: (op) =>
        op.logger.info('password=hunter2', { secret: 'hunter2' }) ??
        op.fail(`login failed for { password: 'hunter2' }`),
    });
    const app = appOn(backend.fresh(), [Leaky]);
    const { id } = await app.dispatchNow(Leaky, secrets).catch((error) => error);
    await app.schedule(Leaky, '1h', secrets);
    const dashboard = createDashboard(app, { authenticate: () => true });
    for (const query of [
      '',
      'view=upcoming',
      'view=operations',
      'view=operations&state=failed',
      'view=failures',
      'view=queues',
      `view=graph&id=${id}`,
      `view=operation&id=${id}`,
    ]) {
      const response = await ask(dashboard, query);
      expect([response.status, (await response.text()).includes('hunter2')], query).toEqual([200, false]);
    }
    expect(await (await ask(dashboard, `view=operation&id=${id}`)).text()).toContain('visible');
    expect((await clientOf(app).get('?view=operations&error=hunter')).ids).toEqual([]);
    const statuses = [
      'view=operations&where=deep.apiKey=x',
      'view=operations&state=done',
      'view=operation&id=none',
      'view=constructor',
    ].map(async (query) => (await ask(dashboard, query)).status);
    expect(await Promise.all(statuses)).toEqual([400, 400, 404, 404]);
  });
});
