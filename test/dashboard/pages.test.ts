import { join } from 'node:path';
import { expect, it } from 'vitest';
import { SQLITE } from '../support/backends.ts';
import { mounted } from './browser.ts';
import { clientOf } from './requests.ts';
import { busyShop } from './shop.ts';

const SCREENS = [
  { name: 'wide', viewport: { width: 1280, height: 800 }, colorScheme: 'light' },
  { name: 'narrow', viewport: { width: 390, height: 800 }, colorScheme: 'dark' },
];

it.each(SCREENS)(
  'shows every page of a busy app on a $name screen, with markup as text, and clean under axe',
  async ({ name, ...screen }) => {
    const { app, order, odd } = await busyShop(SQLITE.fresh());
    const { goTo } = await clientOf(app).select('retry', 'state=failed');
    const { page, open, shows, violations } = await mounted(app, 'overview', screen);
    const pages = {
      overview:
        /blocked by a failure.*bulk is paused.*17 operations are failing.*gateway timed out.*13 operations have failed.*schedule is paused/s,
      classes: /billing\.charge.*44%/s,
      'class&name=billing.charge': /Error share.*Run time/s,
      operations: /Newest first/,
      'operations&state=failed&where=[': /Write a field and its value/,
      [`operation&id=${order.id}`]:
        /suspended.*approved.*Attempt 1.*Step reserve.*Backoff.*Sleep cool-off.*Call parts.*Wait for approved.*Row 17 has no SKU/s,
      [`operation&id=${encodeURIComponent(odd.id)}`]: /failed for good.*<img.*Step <img/s,
      [`graph&id=${order.id}`]: /40 × import\.part\s+1 failed\s+39 finished/,
      [goTo.replace('?view=', '')]: /Retry 13 operations\?/,
      failures: /gateway timed out.*17.*card reported stolen.*10/s,
      upcoming: /mail\.receipt.*reports\.nightly/s,
      queues: /bulk\s+paused/,
      schedules: /acme.*At 09:00, on day 1 of the month.*failed.*<img.*paused.*At 02:30/s,
      limits: /“acme”.*has failed.*“globex”.*28.*rate of 2 in 1h is used up.*The batch has 7 of 50/s,
      'limit&name=crm.sync&group=globex': /Now: 2 in 1h/,
      workers: /of 10 slots in use.*reports\.export/s,
    };
    for (const [index, [view, text]] of Object.entries(pages).entries()) {
      await open(view);
      await shows(text);
      // CONTRIBUTING.md says how to look at these.
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${index}.png`), fullPage: true });
      const seen = await page.evaluate(() => [
        document.images.length,
        document.documentElement.scrollWidth,
        document.body.textContent.includes('hunter2'),
      ]);
      expect.soft(seen, view).toEqual([0, screen.viewport.width, false]);
      expect.soft(await violations(), view).toEqual([]);
    }
  },
);
