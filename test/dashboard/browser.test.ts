import { once } from 'node:events';
import { createServer } from 'node:http';
import { createDashboard } from 'operant/dashboard';
import { chromium } from 'playwright-core';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { locate } from '../../scripts/programs.mjs';
import { appOn, countsReach, define, payloads, reaches } from '../support/apps.ts';
import { SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

const MARKUP = '<img src=x onerror="document.title=1">';
const browser = await chromium.launch({
  executablePath: locate('chromium'),
  args: ['--disable-quic', '--disable-background-networking'],
});
afterAll(() => browser.close());

/** A page that fails the test if it logs an error, or asks any other origin for anything. */
async function visit(url, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page
    .on('console', (message) => message.type() === 'error' && faults.push(message.text()))
    .on('pageerror', (error) => faults.push(error));
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return {
    page,
    shows: (text) =>
      expect
        .poll(() =>
          page
            .locator('main')
            .innerText()
            .catch(() => ''),
        )
        .toMatch(text),
  };
}

async function mounted(app, query = '', options = {}) {
  const server = createServer(createDashboard(app, { authenticate: () => true }).handler).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return visit(`http://127.0.0.1:${server.address().port}/admin/jobs${query}`, options);
}

describe('the dashboard in a browser', () => {
  it('opens from the URL that start prints, drops the token from it, and stays live', async () => {
    const { app, start } = deployment(SQLITE.fresh());
    const both = await start(['start', '--dashboard', '--port', '0']);
    const { page, shows } = await visit(/http:\S+/.exec(both.output())[0]);
    expect(page.url()).not.toContain('token');
    await app.scheduleMany('task', payloads(3));
    await shows(/3 finished[\s\S]*0 of 10/);
  });

  it('shows schedules, limits, keys, steps and dependencies, as text and on a phone', async () => {
    const Odd = define('odd', {
      run: (op) => op.step(MARKUP, () => MARKUP),
      limit: { by: () => MARKUP, rate: { max: 1, per: '1h' } },
    });
    const app = appOn(SQLITE.fresh(), [Odd]);
    await app.dispatchNow(Odd);
    const [done] = (await app.list()).items;
    const { id } = await app.dispatch(Odd, undefined, { key: MARKUP, after: done });
    await app.repeat(Odd, { key: MARKUP, cron: '0 0 29 2 *' });
    await app.operator().queue();
    const { page, shows } = await mounted(app, '', { viewport: { width: 375, height: 700 } });
    const pages = {
      schedules: /<img.*0 0 29 2/s,
      limits: /<img.*1 of 1 in 1h/s,
      'operations&state=waiting': /a place under its limit.*<img/s,
      [`operation&id=${done.id}`]: /Steps done: 1.*<img/is,
      [`operation&id=${id}`]: /<img.*Dependencies: 1.*finished/is,
    };
    for (const [view, text] of Object.entries(pages)) {
      await page.goto(new URL(`?view=${view}`, page.url()).href);
      await shows(text);
      expect(await page.evaluate(() => [document.images.length, document.documentElement.scrollWidth]), view).toEqual([
        0, 375,
      ]);
    }
  });

  it('warns of a stopped Operator and an unserved queue, shows markup as text, and fits a phone', async () => {
    const Odd = define(MARKUP, { run: (op) => op.logger.warn(MARKUP) ?? op.fail(MARKUP) });
    const app = appOn(SQLITE.fresh(), [Odd]);
    const { id } = await app.dispatchNow(Odd, { text: MARKUP }, { tags: [MARKUP] }).catch((error) => error);
    await app.dispatch(Odd, MARKUP);
    await app.operator().queue();
    await app.dispatch(Odd, MARKUP);
    const { page, shows } = await mounted(app, '', { viewport: { width: 375, height: 700 }, colorScheme: 'dark' });
    await shows(/No Operator is running[\s\S]*No worker serves the queue default/);
    for (const view of ['overview', 'upcoming', 'operations', 'failures', 'queues', `operation&id=${id}`]) {
      await page.goto(new URL(`?view=${view}`, page.url()).href);
      expect(await page.evaluate(() => [document.images.length, document.documentElement.scrollWidth]), view).toEqual([
        0, 375,
      ]);
    }
    expect((await page.locator('main').innerText()).split(MARKUP)).toHaveLength(6);
  });

  it('searches, and acts singly and in bulk after stating the count', async () => {
    const Task = define('task', { run: (op) => op.fail(`card of user ${1000 + op.payload.userId} declined`) });
    const app = appOn(SQLITE.fresh(), [Task]);
    const records = await app.scheduleMany(
      Task,
      Array.from({ length: 40 }, (_, userId) => ({ payload: { userId }, at: '1h' })),
    );
    const { page, shows } = await mounted(app, '?view=operations&state=scheduled');
    const press = (name) => page.getByRole('button', { name, exact: true }).click();

    await page.getByLabel('Payload field').fill('userId=7');
    await page.keyboard.press('Enter');
    await page.waitForURL(/where=/);
    await page.getByRole('link', { name: 'task' }).press('Enter');
    await page.getByLabel('When').fill('in 3 days');
    await press('Reschedule');
    await shows(/Rescheduled: 1 operation[\s\S]*in (3d|2d 23h)/);
    await press('Cancel');
    await reaches(app, records[7].id, 'canceled');

    await page.getByRole('link', { name: 'Operations' }).click();
    for (const { id } of records.slice(0, 2)) await page.getByLabel(`Select ${id}`).check();
    await press('Cancel…');
    await shows('Cancel: 2 operations?');
    await press('Cancel');
    await press('Run now…');
    await shows('Run now: 37 operations?');
    await press('Run now');
    await shows('Set to run now: 37');
    const worker = app.worker();
    await Promise.all([app.operator().queue(), worker.start()]);
    await countsReach(app, { failed: 37, canceled: 3 });
    await worker.stop();

    await page.getByRole('link', { name: 'Failures' }).click();
    await shows(/37\s+card of user/);
    await page.getByRole('link', { name: /card of user/ }).click();
    await press('Retry…');
    await press('Retry');
    await shows('Retried: 37');

    await page.getByRole('link', { name: 'Queues' }).click();
    await press('Pause');
    await shows('paused');
    await press('Resume');
    await expect.poll(() => app.queues.list()).toMatchObject([{ paused: false }]);
  });
});
