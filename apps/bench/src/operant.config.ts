import { setTimeout as sleep } from 'node:timers/promises';
import { createOperant, Operation, operation } from 'operant';
import { z } from 'zod';

const Payload = z.object({ waitMs: z.number() });

@operation({ name: 'wait', payload: Payload })
export class Wait extends Operation<typeof Payload> {
  queue(): void {
    if (this.payload.waitMs < 0) this.cancel();
  }

  async run(): Promise<void> {
    if (this.payload.waitMs > 0) await sleep(this.payload.waitMs);
  }
}

/** For the `operant` processes that the benchmark starts. */
export default createOperant({
  acceptDataLoss: true,
  operations: [Wait],
  store: process.env.OPERANT_STORE ?? 'sqlite:',
});
