import { once } from 'node:events';
import { createServer } from 'node:http';
import axe from 'axe-core';
import { once as onlyOnce } from 'es-toolkit';
import { createDashboard } from 'operant/dashboard';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { locate } from '../../scripts/programs.mjs';

/** One for each of vitest's processes, with which it ends. */
const launched = onlyOnce(() =>
  chromium.launch({ executablePath: locate('chromium'), args: ['--disable-quic', '--disable-background-networking'] }),
);

/** A page that fails the test if its script throws or is blocked, or if it asks any other origin for anything. */
export async function visit(url, options = {}) {
  const page = await (await launched()).newPage({ timezoneId: 'Asia/Kolkata', ...options });
  const faults = [];
  const isFault = (message) => message.type() === 'error' && !message.text().startsWith('Failed to load resource');
  page
    .on('console', (message) => isFault(message) && faults.push(message.text()))
    .on('pageerror', (error) => faults.push(error));
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  const textOf = (selector) =>
    page
      .locator(selector)
      .innerText()
      .catch(() => '');
  return {
    page,
    open: (query) => page.goto(new URL(`?view=${query}`, url).href),
    shows: (text, selector = 'main') => expect.poll(() => textOf(selector)).toMatch(text),
    press: (name) => page.getByRole('button', { name, exact: true }).click(),
    /** Has the page ask for its content now, as on coming back to its tab, and waits until that is shown. */
    refresh: () =>
      page.evaluate(
        () =>
          new Promise((resolve) => {
            document.addEventListener('updated', resolve, { once: true });
            document.dispatchEvent(new Event('visibilitychange'));
          }),
      ),
    async violations() {
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ['violations'] }));
      return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    },
  };
}

/** `wrap` can stand between the server and the dashboard. */
export async function mounted(
  app,
  query = 'overview',
  { wrap = (handler) => handler, readOnly = false, ...options } = {},
) {
  const { handler } = createDashboard(app, { authenticate: () => true, readOnly });
  const server = createServer(wrap(handler)).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return visit(`http://127.0.0.1:${server.address().port}/admin/jobs?view=${query}`, options);
}
