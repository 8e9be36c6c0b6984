import { createTestApp, type TestApp } from 'operant/testing';
import { expect, it, onTestFinished } from 'vitest';
import { signUp, upgrade } from '../src/accounts.ts';
import { startFlakyReceiver } from '../src/flaky-receiver.ts';
import { DeliverWebhook } from '../src/operations/deliver-webhook.ts';
import { RemindOfTrial } from '../src/operations/remind-of-trial.ts';
import { SendWelcome } from '../src/operations/send-welcome.ts';

async function signedUp(): Promise<{ app: TestApp } & Awaited<ReturnType<typeof signUp>>> {
  const app = createTestApp({ operations: [SendWelcome, RemindOfTrial, DeliverWebhook] });
  const receiver = await startFlakyReceiver();
  onTestFinished(() => receiver.close());
  return { app, ...(await signUp(app, 'first@example.com', receiver.url)) };
}

it('welcomes a user, gets the webhook through, and reminds them after 11 days', async () => {
  const { app } = await signedUp();
  await app.advance('1 minute');
  expect(await app.counts()).toMatchObject({ finished: 2 });
  await app.assertScheduled(RemindOfTrial, { payload: { email: 'first@example.com' }, at: 'in 10d 23h 59m' });
  await app.advance('11 days');
  expect(await app.counts()).toMatchObject({ finished: 3, scheduled: 0 });
});

it('does not remind a user who has upgraded', async () => {
  const { app, user } = await signedUp();
  await upgrade(app, user);
  await app.assertNotScheduled(RemindOfTrial);
});

it('stores no password hash', async () => {
  const { work } = await signedUp();
  expect(work[0]?.payload).toEqual({ email: 'first@example.com' });
});
