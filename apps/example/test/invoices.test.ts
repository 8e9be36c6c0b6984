import { createTestApp } from 'operant/testing';
import { expect, it } from 'vitest';
import { InvoiceMonth, SendInvoice, SummarizeInvoices } from '../src/operations/invoices.ts';

it('invoices each customer once a month, even if the month is started again', async () => {
  const app = createTestApp({ operations: [InvoiceMonth, SendInvoice, SummarizeInvoices], now: '2030-01-15T00:00Z' });
  await app.advance('50 days');
  await app.dispatch(InvoiceMonth);
  await app.drain();
  expect(await app.counts({ name: SendInvoice })).toMatchObject({ finished: 6 });
  expect(await app.get(SummarizeInvoices, { key: '2030-03' })).toMatchObject({
    result: '3 of 3 invoices paid, $137 in all',
  });
});
