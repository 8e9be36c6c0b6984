import { randomUUID } from 'node:crypto';
import type { App, OperationRecord } from 'operant';
import { DeliverWebhook } from './operations/deliver-webhook.ts';
import { RemindOfTrial } from './operations/remind-of-trial.ts';
import { SendWelcome } from './operations/send-welcome.ts';

const TRIAL_MS = 14 * 24 * 60 * 60 * 1000;

export interface User {
  readonly id: string;
  readonly email: string;
  readonly passwordHash: string;
}

/** What a sign-up handler would do. Resolves to the user and what was scheduled for them. A demonstration cannot wait 11 days. */
export async function signUp(
  app: App,
  email: string,
  webhookUrl: string,
  remind = 'in 11 days',
): Promise<{ user: User; work: OperationRecord[] }> {
  const user = { id: randomUUID(), email, passwordHash: 'not a real hash' };
  const trialEndsAt = new Date(Date.now() + TRIAL_MS);
  const work = await Promise.all([
    // The schema names only the address, so the hash is not stored.
    app.dispatch(SendWelcome, user),
    app.schedule(RemindOfTrial, remind, { email, trialEndsAt }, { key: user.id }),
    app.dispatch(DeliverWebhook, {
      tenant: email.split('@')[1] ?? '',
      url: webhookUrl,
      event: 'user.signed-up',
      email,
    }),
  ]);
  return { user, work };
}

/** A paying user needs no reminder. */
export function upgrade(app: App, user: User): Promise<boolean> {
  return app.cancel(RemindOfTrial, { key: user.id });
}
