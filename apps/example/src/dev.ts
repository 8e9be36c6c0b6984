/** `npm run dev`: the example with its dashboard, and a sign-up every second until Ctrl-C. */
import { setTimeout as sleep } from 'node:timers/promises';
import app from '../operant.config.ts';
import { signUp, upgrade } from './accounts.ts';
import { startFlakyReceiver } from './flaky-receiver.ts';
import { RemindOfTrial } from './operations/remind-of-trial.ts';
import { startProcess } from './processes.ts';

const DAY = 24 * 60 * 60 * 1000;

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit());
const receiver = await startFlakyReceiver(0.55);
await startProcess('start', 'start', '--dashboard');

for (let n = 1; ; n++) {
  const { user } = await signUp(app, `user${n}@example.com`, receiver.url, 'in 3 seconds');
  if (n % 5 === 0) await upgrade(app, user);
  const at = new Date(Date.now() + Math.random() ** 2 * 14 * DAY);
  await app.schedule(RemindOfTrial, at, { email: user.email, trialEndsAt: new Date(Number(at) + 3 * DAY) });
  await sleep(Math.random() * 2000);
}
