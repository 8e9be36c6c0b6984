import { Operation, operation } from 'operant';
import { z } from 'zod';
// biome-ignore lint/style/useImportType: injection needs the class at run time.
import { Mailer } from '../services/mailer.ts';

const Payload = z.object({ email: z.email() });

@operation({ name: 'mail.welcome', payload: Payload, queue: 'mail', priority: 10 })
export class SendWelcome extends Operation<typeof Payload> {
  constructor(private readonly mailer: Mailer) {
    super();
  }

  run(): Promise<string> {
    return this.mailer.send(this.payload.email, 'Welcome aboard', this.signal);
  }
}
