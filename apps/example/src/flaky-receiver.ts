import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** A customer's webhook endpoint on a bad day: it fails two calls, limits one, and then recovers. After that, this share of calls fail. */
export async function startFlakyReceiver(failing = 0): Promise<{ url: string; close(): void }> {
  const answers = [503, 200, 429, 503];
  const server = createServer((_request, response) =>
    response.writeHead(answers.shift() ?? (Math.random() < failing ? 503 : 200), { 'retry-after': '1' }).end(),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hooks`, close: () => server.close() };
}
