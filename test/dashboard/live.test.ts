import { describe, expect, it } from 'vitest';
import { appOn, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';
import { mounted, visit } from './browser.ts';

const Task = define('task');
const later = (count, more = {}) => payloads(count).map((item) => ({ ...item, at: '1h', ...more }));

describe('a page', () => {
  it('opens from the URL that start prints, drops the token from it, and stays live', async () => {
    const { app, start } = deployment(SQLITE.fresh());
    const both = await start(['start', '--dashboard', '--port', '0']);
    const { page, shows } = await visit(/http:\S+/.exec(both.output())[0]);
    expect(page.url()).not.toContain('token');
    await app.scheduleMany('task', payloads(3));
    await shows(/Nothing does.*finished\s+3.*0 of 10.*Times are in Asia\/(Calcutta|Kolkata)/s);
    // The bar comes from the other process's statistics, and its green part opens what finished.
    await page.locator('.plot a.finished').first().press('Enter');
    await page.waitForURL(/state=finished/);
    await shows(/task.*finished/s, 'tbody');
  });

  it('keeps ticks, typing, focus, selected text and scroll while its rows change', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const records = await app.scheduleMany(Task, later(20));
    const { page, shows, refresh } = await mounted(app, 'operations&state=scheduled');
    await page.getByLabel(`Select ${records[0].id}`).check();
    await page.getByLabel('Tag', { exact: true }).fill('half typ');
    await app.scheduleMany(Task, later(2, { at: '30m' }));
    await app.cancel(records[0].id);
    await refresh();
    await shows(/scheduled\s+21/);
    await page.keyboard.type('ed');
    expect(await page.getByLabel('Tag', { exact: true }).inputValue()).toBe('half typed');
    expect(await page.locator('tr.left:first-child input').isChecked()).toBe(true);

    await page.getByText(records[15].id).selectText();
    const scrolled = await page.evaluate(() => scrollY);
    await app.cancel(records[19].id);
    await refresh();
    expect(await page.evaluate(() => [getSelection().toString(), scrollY])).toEqual([records[15].id, scrolled]);
  });

  it('says when it is stale and why, and recovers', async () => {
    let fault;
    const wrap = (handler) => (request, response) => (fault ? fault(response) : handler(request, response));
    const app = appOn(SQLITE.fresh(), [Task]);
    const { page, shows } = await mounted(app, 'queues', { wrap });
    const faults = [
      [/does not answer/, () => {}],
      [/cannot be reached/, (response) => response.destroy()],
      [/no longer signed in/, (response) => response.writeHead(302, { location: '/login' }).end()],
    ];
    for (const [reason, own] of faults) {
      fault = own;
      await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
      await shows(reason, '#stale');
    }
    fault = undefined;
    await shows('Live', '#pulse');
    await app.close();
    await shows(/out of date.*The app is closed/, '#stale');
    await shows('There are no queues yet');
  });

  it('keeps the log lines that it has shown, and says what was dropped', async () => {
    const more = gate();
    const Chatty = define('chatty', {
      async run(op) {
        for (let n = 1; n <= 130; n++) {
          op.logger.info(`line ${n}.`);
          if (n === 40) await op.progress(1).then(() => more.opened);
        }
      },
    });
    const app = await runningApp(SQLITE.fresh(), [Chatty]);
    const { id } = await app.dispatch(Chatty);
    const { shows, refresh } = await mounted(app, `operation&id=${id}`);
    await shows('line 40.');
    more.open();
    await reaches(app, id, 'finished');
    await refresh();
    await shows(/has dropped all before line 81.*line 1\..*line 40\..*line 81\..*line 130\./s);
  });
});
