import { singleton } from 'tsyringe';

/** Stands in for a stock system and a carrier. */
@singleton()
export class Warehouse {
  /** Resolves to the reservation. */
  async reserve(orderId: number, _idempotencyKey: string): Promise<string> {
    return `reservation ${orderId}`;
  }

  /** Resolves to what it did. */
  async release(reservation: string): Promise<string> {
    return `released ${reservation}`;
  }

  /** Resolves to the tracking number. */
  async printLabel(reservation: string): Promise<string> {
    return `TRACK-${reservation.replace(/\D/g, '')}`;
  }

  /** Resolves to what it did. */
  async voidLabel(tracking: string): Promise<string> {
    return `voided ${tracking}`;
  }
}
