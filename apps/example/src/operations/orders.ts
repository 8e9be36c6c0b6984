import { Operation, operation, use } from 'operant';
import { z } from 'zod';
import { Billing } from '../services/billing.ts';
import { Mailer } from '../services/mailer.ts';
import { Warehouse } from '../services/warehouse.ts';

const Order = z.object({ orderId: z.number().int(), email: z.email(), cents: z.number().int() });
const Review = z.object({ isApproved: z.boolean() });

@operation({ name: 'order.label' })
export class PrintLabel extends Operation<{ reservation: string }> {
  private readonly warehouse = use(Warehouse);

  run(): Promise<string> {
    return this.warehouse.printLabel(this.payload.reservation);
  }
}

/** Reserves, charges, waits for the fraud review's webhook, and ships. If it fails or is canceled, the money and the stock go back. */
@operation({ name: 'order.fulfil', payload: Order, key: ({ orderId }) => orderId })
export class FulfilOrder extends Operation<typeof Order> {
  private readonly warehouse = use(Warehouse);
  private readonly billing = use(Billing);
  private readonly mailer = use(Mailer);

  async run(): Promise<string> {
    const reservation = await this.step('reserve', () => this.warehouse.reserve(this.payload.orderId), {
      undo: async (reserved) => this.logger.info(await this.warehouse.release(reserved)),
    });
    await this.step('charge', () => this.billing.charge(this.payload, this.id), {
      undo: async (receipt) => this.logger.info(await this.billing.refund(receipt)),
    });

    const review = await this.receive('reviewed', { timeout: '3 days', schema: Review });
    if (!review) this.fail('The fraud review gave no answer in three days.');
    if (!review.isApproved) this.cancel('The fraud review refused it.');

    // The customer can still change their mind. A real shop would allow an hour.
    await this.sleep('cool-off', '1s');
    return `shipped as ${await this.call('label', PrintLabel, { reservation })}`;
  }

  async onFailure(error: Error): Promise<void> {
    this.logger.info(
      await this.mailer.send(this.payload.email, `We could not ship your order. ${error.message}`, this.signal),
    );
  }
}
