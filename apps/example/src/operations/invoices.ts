import { Operation, operation, use } from 'operant';
import { z } from 'zod';
import { Billing } from '../services/billing.ts';
import { Mailer } from '../services/mailer.ts';

const Invoice = z.object({ month: z.string(), email: z.email(), cents: z.number().int() });

/** The key outlasts the run, so starting a month twice charges nobody twice. */
@operation({
  name: 'invoice.send',
  payload: Invoice,
  key: ({ month, email }) => `${month} ${email}`,
  uniqueFor: '90 days',
})
export class SendInvoice extends Operation<typeof Invoice> {
  private readonly billing = use(Billing);
  private readonly mailer = use(Mailer);

  /** If the mail fails, the retry does not charge again. */
  async run(): Promise<number> {
    const receipt = await this.step('charge', ({ idempotencyKey }) =>
      this.billing.charge(this.payload, idempotencyKey),
    );
    await this.mailer.send(this.payload.email, `Your ${receipt}`, this.signal);
    return this.payload.cents;
  }
}

@operation({ name: 'invoice.summary' })
export class SummarizeInvoices extends Operation<{ month: string }> {
  async run(): Promise<string> {
    const invoices = await this.dependencies<number>();
    const paid = invoices.filter(({ state }) => state === 'finished');
    const cents = paid.reduce((sum, { result = 0 }) => sum + result, 0);
    return `${paid.length} of ${invoices.length} invoices paid, $${cents / 100} in all`;
  }
}

@operation({ name: 'invoice.month', cron: '0 6 1 * *', timezone: 'Europe/Berlin', missed: 'all' })
export class InvoiceMonth extends Operation {
  private readonly billing = use(Billing);

  /** Resolves to the id of the summary. The tick says which month this is, however late it runs. */
  async run(): Promise<string> {
    const month = (this.tick ?? this.now()).toISOString().slice(0, 7);
    const items = (await this.billing.subscriptions()).map((subscription) => ({ payload: { month, ...subscription } }));
    const after = await this.app.scheduleMany(SendInvoice, items);
    return (await this.app.dispatch(SummarizeInvoices, { month }, { key: month, after, afterFailure: 'run' })).id;
  }
}
