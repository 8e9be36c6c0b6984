import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { Relay } from './relay.ts';

it('passes on a request whose reply it loses, which the tests of lost replies rely on', async () => {
  const received = [];
  const echo = createServer((socket) => socket.on('data', (data) => received.push(`${data}`) && socket.write(data)));
  await once(echo.listen(0, '127.0.0.1'), 'listening');
  const relay = await Relay.to(`tcp://127.0.0.1:${echo.address().port}`);
  onTestFinished(() => {
    relay.close();
    echo.close();
  });
  relay.loseReplyTo = (request) => request.includes('second');

  const replies = [];
  const client = connect(Number(new URL(relay.url).port), '127.0.0.1').on('data', (data) => replies.push(`${data}`));
  client.write('first');
  await once(client, 'data');
  client.write('second');
  await once(client, 'close');
  expect({ received, replies }).toEqual({ received: ['first', 'second'], replies: ['first'] });
});
