import { singleton } from 'tsyringe';

export interface Subscription {
  readonly email: string;
  readonly cents: number;
}

/** Stands in for a table of subscriptions and a payment provider. */
@singleton()
export class Billing {
  async subscriptions(): Promise<Subscription[]> {
    return [900, 2900, 9900].map((cents, index) => ({ email: `customer${index + 1}@example.com`, cents }));
  }

  /** Resolves to the receipt. */
  async charge({ cents }: Subscription, idempotencyKey: string): Promise<string> {
    return `receipt ${idempotencyKey.slice(-6)} for $${cents / 100}`;
  }

  /** Resolves to what it did. */
  async refund(receipt: string, _idempotencyKey: string): Promise<string> {
    return `refunded ${receipt}`;
  }
}
