import { describe, expect, it } from 'vitest';
import { appOn, define, payloads, reaches, runningApp } from '../support/apps.ts';
import { SQLITE } from '../support/backends.ts';
import { mounted } from './browser.ts';

const Task = define('task');
const later = (count, more = {}) => payloads(count).map((item) => ({ ...item, at: '1h', ...more }));

describe('an action in a browser', () => {
  it('is for the search that the box shows after going back, and its confirmation names that', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const [first] = await app.scheduleMany(Task, [...later(3, { tags: ['red'] }), ...later(5, { tags: ['blue'] })]);
    const { page, shows, press } = await mounted(app, 'operations');
    const tag = page.getByLabel('Tag', { exact: true });
    for (const colour of ['red', 'blue']) {
      await tag.fill(` ${colour} `);
      await tag.press('Enter');
      await page.waitForURL(new RegExp(`tag=${colour}$`));
    }
    await page.goBack();
    expect(await tag.inputValue()).toBe('red');
    await press('Cancel…');
    await shows(new RegExp(`Cancel 3 operations\\?.*tag red.*${first.id}`, 's'));
    await app.scheduleMany(Task, later(40, { tags: ['red'] }));
    await press('Cancel 3 operations');
    await shows('Canceled 3 operations.', '#notice');
    expect(await app.counts()).toMatchObject({ canceled: 3 });
    await page.reload();
    expect(await page.locator('#notice').innerText()).toBe('');
  });

  it('is for the ticked ones, also from another page', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const [first] = await app.scheduleMany(Task, later(30));
    const { page, shows, press } = await mounted(app, 'operations&state=scheduled');
    await page.getByLabel(`Select ${first.id}`).check();
    await page.getByRole('link', { name: 'Next page' }).click();
    await shows('for the 1 ticked, 1 not on this page');
    await press('Hold…');
    await press('Hold 1 operation');
    await shows('for all that match');
    expect((await app.list({ state: 'held' })).items).toMatchObject([{ id: first.id }]);
  });

  it('stays with the thing that was meant when rows and states change', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const { id } = await app.schedule(Task, '1h', 1, { queue: 'mail' });
    const { page, open, shows, refresh } = await mounted(app, 'queues');
    const pause = page.getByRole('button', { name: 'Pause mail' });
    const paused = async () => (await app.queues.list()).filter((queue) => queue.paused).map(({ name }) => name);
    await pause.focus();
    await pause.hover();
    await app.schedule(Task, '1h', 1, { queue: 'billing' });
    // The click must follow the refresh within a person's time of reaction, however slow this machine is.
    await page.evaluate(() => {
      const stopped = performance.now();
      performance.now = () => stopped;
    });
    await refresh();
    await page.mouse.down();
    await page.mouse.up();
    await shows('The page moved', '#notice');
    await pause.focus();
    await app.schedule(Task, '1h', 1, { queue: 'alerts' });
    await refresh();
    await page.keyboard.press('Enter');
    await shows('Paused the queue mail', '#notice');
    expect(await paused()).toEqual(['mail']);

    await open(`operation&id=${id}`);
    await page.getByRole('button', { name: 'Cancel' }).dblclick();
    await shows('Canceled the operation', '#notice');
    await page.keyboard.press('Enter');
    await refresh();
    expect(await app.get(id)).toMatchObject({ state: 'canceled' });
  });

  it('takes local times, and shows bad input beside its field with what was typed', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const { id } = await app.schedule(Task, '1h');
    const { page, shows, press, refresh } = await mounted(app, `operation&id=${id}`);
    const when = page.getByLabel('When', { exact: true });
    await when.fill('2017-01-03 09:00');
    await press('Reschedule');
    await shows('in the past', '#field-when-error');
    await page.locator('h1').click();
    await refresh();
    expect([await when.inputValue(), await when.getAttribute('aria-invalid')]).toEqual(['2017-01-03 09:00', 'true']);
    await page.getByLabel('Pick from a calendar').fill('2127-01-03T09:00');
    await press('Reschedule');
    await shows('Rescheduled the operation to Fri 2127-01-03 09:00', '#notice');
    expect((await app.get(id)).shouldRunAt).toEqual(new Date('2127-01-03T03:30Z'));
  });

  it('sends a message, edits a limit, and pauses and runs a schedule', async () => {
    const Order = define('order', { run: (op) => op.receive('approved') });
    const Sync = define('sync', {
      cron: '0 0 29 2 *',
      limit: { by: (tenant) => tenant ?? '', rate: { max: 1, per: '1h' } },
    });
    const app = await runningApp(SQLITE.fresh(), [Order, Sync]);
    const { id } = await app.dispatch(Order);
    const synced = await app.scheduleMany(Sync, Array(3).fill({ payload: ' a b ' }));
    await reaches(app, id, 'waiting');
    const { page, open, shows, press } = await mounted(app, `operation&id=${id}`);
    await page.getByLabel('Value, as JSON').fill('{by: 1}');
    await press('Send');
    await shows('cannot be read as JSON', '#field-value-error');
    await page.getByLabel('Value, as JSON').fill('{"by": "finance"}');
    await press('Send');
    expect(await app.result(id)).toEqual({ by: 'finance' });

    await open('limits');
    await page.getByRole('link', { name: 'Edit sync for' }).click();
    await page.getByLabel('Starts').fill('lots');
    await press('Save');
    await shows('must be a whole number', '#field-max-error');
    await page.getByLabel('Starts').fill('1,000');
    await press('Save');
    await shows('Changed the limit', '#notice');
    await Promise.all(synced.map((record) => app.result(record)));

    await open('schedules');
    await press('Pause sync');
    await shows('Paused the schedule of sync', '#notice');
    await press('Run now sync');
    await shows(/paused\s+finished/);
  });
});

it('shows a workflow that has diverged, lets it proceed, and rewinds it', async () => {
  const [code, log] = [{ step: 'label' }, []];
  const run = (flow) => flow.step(code.step, () => log.push(code.step)).then(() => flow.receive('go'));
  const app = await runningApp(SQLITE.fresh(), [define('flow', { run })]);
  const { id } = await app.dispatch('flow');
  await reaches(app, id, 'waiting');
  code.step = 'print';
  await app.send(id, 'go');
  await reaches(app, id, { divergedAt: expect.any(Date) });
  const { page, open, shows, press, violations } = await mounted(app);
  await shows('1 workflow has diverged from the code.');
  await page.getByRole('link', { name: 'See it' }).click();
  await shows(id);
  await open(`operation&id=${id}`);
  await shows("what is stored: the step 'label'");
  await press('Proceed');
  await reaches(app, id, 'finished');
  await shows('It finished at');
  for (const [step, answer, place] of [
    ['prnt', 'has stored no step', 'main'],
    ['print', 'runs again from there', '#notice'],
  ]) {
    await page.getByLabel('Step to rewind to').fill(step);
    await press('Undo and retry from there');
    await shows(answer, place);
  }
  await shows('Rewind to print');
  await expect.poll(() => log).toEqual(['label', 'print', 'print']);
  expect(await violations()).toEqual([]);
});
