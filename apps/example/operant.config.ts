import { createOperant } from 'operant';
import { DeliverWebhook } from './src/operations/deliver-webhook.ts';
import { InvoiceMonth, SendInvoice, SummarizeInvoices } from './src/operations/invoices.ts';
import { FulfilOrder, PrintLabel } from './src/operations/orders.ts';
import { RemindOfTrial } from './src/operations/remind-of-trial.ts';
import { SendWelcome } from './src/operations/send-welcome.ts';

// With no store option it uses OPERANT_STORE, or else a SQLite file in this folder.
export default createOperant({
  namespace: 'example',
  operations: [
    SendWelcome,
    RemindOfTrial,
    DeliverWebhook,
    InvoiceMonth,
    SendInvoice,
    SummarizeInvoices,
    FulfilOrder,
    PrintLabel,
  ],
});
