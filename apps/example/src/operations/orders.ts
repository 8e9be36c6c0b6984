import { Operation, operation, use } from 'operant';
import { z } from 'zod';
import { Billing } from '../services/billing.ts';
import { Mailer } from '../services/mailer.ts';
import { Warehouse } from '../services/warehouse.ts';

const Order = z.object({ orderId: z.number().int(), email: z.email(), cents: z.number().int() });
const messages = { reviewed: z.object({ isApproved: z.boolean() }), withdrawn: z.void() };

@operation({ name: 'order.label' })
export class PrintLabel extends Operation<{ reservation: string }> {
  private readonly warehouse = use(Warehouse);

  run(): Promise<string> {
    return this.warehouse.printLabel(this.payload.reservation);
  }
}

/** Reserves, charges, waits for the fraud review's webhook, and ships. If it fails or is canceled, the money and the stock go back. */
@operation({ name: 'order.fulfil', payload: Order, key: ({ orderId }) => orderId, messages })
export class FulfilOrder extends Operation<typeof Order, typeof messages> {
  private readonly warehouse = use(Warehouse);
  private readonly billing = use(Billing);
  private readonly mailer = use(Mailer);

  async run(): Promise<string> {
    const { warehouse, billing, logger, payload: order } = this;
    const reservation = await this.step(
      'reserve',
      ({ idempotencyKey }) => warehouse.reserve(order.orderId, idempotencyKey),
      {
        undo: async (reserved) => logger.info(await warehouse.release(reserved)),
      },
    );
    await this.step('charge', ({ idempotencyKey }) => billing.charge(order, idempotencyKey), {
      tries: 5,
      backoff: ['1m', '10m'],
      timeout: '30s',
      undo: async (receipt, { idempotencyKey }) => logger.info(await billing.refund(receipt, idempotencyKey)),
    });

    const first = await this.race({
      reviewed: this.receive('reviewed'),
      withdrawn: this.receive('withdrawn'),
      late: this.sleep('review', '3 days'),
    });
    if (first.name === 'late') this.fail('The fraud review gave no answer in three days.');
    if (first.name === 'withdrawn') this.cancel('The customer withdrew it.');
    if (!first.value.isApproved) this.cancel('The fraud review refused it.');

    // The customer can still change their mind. A real shop would allow an hour.
    if (await this.receive('withdrawn', { timeout: '1s' })) this.cancel('The customer withdrew it.');
    const tracking = await this.call(
      'label',
      PrintLabel,
      { reservation },
      {
        undo: async (label) => logger.info(await warehouse.voidLabel(label)),
      },
    );
    return `shipped as ${tracking}`;
  }

  async onFailure(error: Error): Promise<void> {
    this.logger.info(
      await this.mailer.send(this.payload.email, `We could not ship your order. ${error.message}`, this.signal),
    );
  }
}
