import { createTestApp } from 'operant/testing';
import { expect, it } from 'vitest';
import { FulfilOrder, PrintLabel } from '../src/operations/orders.ts';

async function placeOrder() {
  const app = createTestApp({ operations: [FulfilOrder, PrintLabel] });
  const order = await app.dispatch(FulfilOrder, { orderId: 7, email: 'ada@example.com', cents: 900 });
  await app.drain();
  return { app, order };
}

it('ships an order once the fraud review has approved it', async () => {
  const { app, order } = await placeOrder();
  await app.send(FulfilOrder, { key: 7 }, 'reviewed', { isApproved: true });
  await app.advance('1s');
  expect(await app.result(order)).toBe('shipped as TRACK-7');
});

it('refunds, releases and tells the customer if the review never answers', async () => {
  const { app, order } = await placeOrder();
  app.expectFailure(FulfilOrder);
  await app.advance('3 days');
  expect(await app.get(order.id)).toMatchObject({
    state: 'failed',
    logs: [/^refunded/, /^released/, /could not ship/].map((pattern) => ({ message: expect.stringMatching(pattern) })),
  });
});
