import { setTimeout as sleep } from 'node:timers/promises';
import { singleton } from 'tsyringe';

/** Stands in for a mail provider. */
@singleton()
export class Mailer {
  async send(to: string, subject: string, signal: AbortSignal): Promise<string> {
    await sleep(150, undefined, { signal });
    return `"${subject}" to ${to}`;
  }
}
