import { Operation, operation, use } from 'operant';
import { z } from 'zod';
import { Mailer } from '../services/mailer.ts';

const Payload = z.object({ email: z.email(), trialEndsAt: z.date() });

@operation({ name: 'mail.trial-reminder', payload: Payload, queue: 'mail' })
export class RemindOfTrial extends Operation<typeof Payload> {
  private readonly mailer = use(Mailer);

  /** Runs in the Operator, so a reminder that comes too late never takes a worker's slot. */
  queue(): void {
    if (this.now() > this.payload.trialEndsAt) this.cancel('the trial is already over');
  }

  run(): Promise<string> {
    return this.mailer.send(this.payload.email, 'Your trial ends soon', this.signal);
  }
}
