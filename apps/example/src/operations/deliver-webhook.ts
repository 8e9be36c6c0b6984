import { Operation, operation } from 'operant';
import { z } from 'zod';

const Payload = z.object({ tenant: z.string(), url: z.url(), event: z.string(), email: z.email() });

@operation({
  name: 'webhook.deliver',
  payload: Payload,
  queue: 'webhooks',
  tries: 5,
  backoff: { initial: '300ms', factor: 2 },
  timeout: '10s',
  // One customer's backlog or slow server takes no slots from the others.
  limit: { by: ({ tenant }) => tenant, concurrency: 2, rate: { max: 10, per: '1s' } },
})
export class DeliverWebhook extends Operation<typeof Payload> {
  async run(): Promise<string> {
    const { url, tenant: _, ...body } = this.payload;
    // The id is the same on every attempt, so the receiver can drop a repeat.
    const headers = { 'content-type': 'application/json', 'idempotency-key': this.id };
    const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body), signal: this.signal });
    if (response.status === 429) this.postpone({ for: `${response.headers.get('retry-after') ?? 60}s`, group: true });
    if (!response.ok) throw new Error(`the receiver answered ${response.status}`);
    return `${body.event} for ${body.email}`;
  }
}
