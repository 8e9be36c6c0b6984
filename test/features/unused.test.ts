import { startRedis } from '@operant/servers';
import { expect, it, onTestFinished } from 'vitest';
import { countsReach, define, payloads, runningApp } from '../support/apps.ts';
import { owned } from '../support/backends.ts';
import { redisClient } from '../support/clients.ts';

it('makes no call for a feature until the app uses one', async () => {
  const { url } = await owned(startRedis());
  const [monitor, calls] = [await redisClient(url).monitor(), []];
  onTestFinished(() => monitor.disconnect());
  monitor.on(
    'monitor',
    (_time, [command, ...args], source) =>
      source !== 'lua' && calls.push(args.slice(command === 'eval' ? 1 : 0).join(' ')),
  );
  const forFeatures = () =>
    calls.filter((call) => /(entry|entry-times):(key|page|follow-up|deadline|schedule|group|wake-up)\b/.test(call));

  const Task = define('task', { run: (task) => task.payload === 0 && task.fail(), keep: 0 });
  const app = await runningApp({ store: url }, [Task], { lease: 500 });
  await app.scheduleMany(Task, payloads(50));
  await countsReach(app, { failed: 1, finished: 0, scheduled: 0, queued: 0, running: 0 });
  await app.operator().queue();
  await redisClient(url).echo('that was all');
  await expect.poll(() => calls).toContain('that was all');
  expect(forFeatures()).toEqual([]);

  await app.dispatch(Task, 1, { key: 'k' });
  await expect.poll(forFeatures).not.toEqual([]);
});
