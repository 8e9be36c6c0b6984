import { createTestApp } from 'operant/testing';
import { expect, it } from 'vitest';
import { define, defineBatch } from '../support/apps.ts';

const unreachable = () => {
  throw new Error('The real class was called.');
};
const Label = define('label', { run: unreachable, queue: unreachable, onFailure: unreachable, key: ({ id }) => id });
const Mail = defineBatch('mail', { batch: { size: 2 }, run: unreachable });
const Order = define('order', {
  tries: 1,
  async run(op) {
    const label = await op.call('label', Label, { id: 7 }).catch((error) => error.message);
    const mails = await op.callMany('mails', Mail, [{ payload: 'a' }, { payload: 'b' }]);
    return [label, ...mails.map(({ value }) => value)];
  },
});

async function orderWith(fakes) {
  const app = createTestApp({ operations: [Order, Label], fakes });
  const record = await app.dispatch(Order);
  await app.drain();
  return { app, result: await app.result(record) };
}

it('gives a workflow the results of its faked children, and says what ran', async () => {
  const { app, result } = await orderWith([
    [Label, 'L-1'],
    [Mail, async (to) => `sent to ${to}`],
  ]);
  expect(result).toEqual(['L-1', 'sent to a', 'sent to b']);
  expect(await app.assertRan(Label, { payload: { id: 7 }, key: 7, count: 1 })).toMatchObject([{ result: 'L-1' }]);
  await app.schedule(Label, '1h', { id: 8 });
  await app.assertNotRan(Label, { payload: { id: 8 } });
  await expect(app.assertRan(Mail, { payload: 'c' })).rejects.toThrow(
    /at least 1 of mail 'c' to have run, but found 0.\nThese ran instead:.*mail 'a'/s,
  );
});

it('fails a class whose fake is an error, with no retry', async () => {
  const { result } = await orderWith(
    new Map([
      [Label, new Error('no paper')],
      [Mail, undefined],
    ]),
  );
  expect(result).toEqual([expect.stringContaining('no paper'), undefined, undefined]);
});

it('refuses fakes that are not pairs', () => {
  for (const fakes of [{ label: 1 }, [Label, 1]])
    expect(() => createTestApp({ operations: [], fakes })).toThrow('must be pairs');
});
