import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { freePort } from './server.ts';

/** Stands between clients and one of these servers, to cut connections and lose replies. */
export class Relay {
  /** Called with each request. If it returns true, the server gets the request and the client no reply. */
  loseReplyTo: ((request: Buffer) => boolean) | undefined;
  /** Each reply is held back until this has resolved for it. */
  beforeReply: (() => Promise<unknown>) | undefined;
  readonly #sockets = new Set<Socket>();
  readonly #listener: Server;

  private constructor(
    readonly url: string,
    targetPort: number,
  ) {
    this.#listener = createServer({ noDelay: true }, (client) =>
      this.#join(client, connect({ port: targetPort, host: '127.0.0.1', noDelay: true })),
    );
  }

  static async to(serverUrl: string): Promise<Relay> {
    const url = new URL(serverUrl);
    const targetPort = Number(url.port);
    url.port = String(await freePort());
    const relay = new Relay(url.href, targetPort);
    await once(relay.#listener.listen(Number(url.port), '127.0.0.1'), 'listening');
    return relay;
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  close(): void {
    this.#listener.close();
    this.cut();
  }

  #join(client: Socket, server: Socket): void {
    let doomed = false;
    for (const socket of [client, server]) {
      this.#sockets.add(socket);
      socket
        .on('error', () => {})
        .on('close', () => {
          this.#sockets.delete(socket);
          client.destroy();
          server.destroy();
        });
    }
    client.on('data', (request: Buffer) => {
      doomed ||= this.loseReplyTo?.(request) ?? false;
      server.write(request);
    });
    let held: Promise<unknown> | undefined;
    server.on('data', (reply: Buffer) => {
      const pass = (): unknown => (doomed ? client.destroy() : client.write(reply));
      if (held || this.beforeReply) held = Promise.all([held, this.beforeReply?.()]).then(pass);
      else pass();
    });
  }
}
