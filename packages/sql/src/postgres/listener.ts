import { sleep } from '@operant/core';
import pg from 'pg';

const RECONNECT_MS = 1000;

/** Passes on the times sent on a channel, and 0 whenever some may have been missed. Returns a way to stop. */
export function listen(config: pg.ClientConfig, channel: string, listener: (at: number) => void): () => void {
  const stopper = new AbortController();
  let client: pg.Client | undefined;

  const listenUntilBroken = async (connection: pg.Client): Promise<void> => {
    const broken = new Promise((resolve) => connection.on('error', resolve).on('end', () => resolve(undefined)));
    connection.on('notification', ({ payload }) => listener(Number(payload) || 0));
    await connection.connect();
    await connection.query(`LISTEN ${channel}`);
    listener(0);
    await broken;
  };
  const keepListening = async (): Promise<void> => {
    while (!stopper.signal.aborted) {
      client = new pg.Client(config);
      // These are only hints, and the Operator's own calls report an outage.
      await listenUntilBroken(client).catch(() => {});
      void client.end().catch(() => {});
      await sleep(RECONNECT_MS, stopper.signal);
    }
  };

  void keepListening();
  return () => {
    stopper.abort();
    void client?.end().catch(() => {});
  };
}
