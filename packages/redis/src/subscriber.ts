import { hasCode, type Logger, sleep } from '@operant/core';
import type { RedisAddress } from './address.ts';
import { Connection } from './connection.ts';

const RETRY_MS = 1000;

/** Passes on the times published on a channel, and 0 whenever some may have been missed. Returns a way to stop. */
export function subscribe(
  address: RedisAddress,
  channel: string,
  logger: Logger,
  listener: (at: number) => void,
): () => void {
  const stopper = new AbortController();
  let connection: Connection | undefined;

  const listen = async (): Promise<void> => {
    connection = await Connection.open(address, logger);
    if (stopper.signal.aborted) return connection.close();
    connection.client.on('message', (_channel: string, at: string) => listener(Number(at)));
    connection.client.on('ready', () => listener(0));
    const { client } = connection;
    await connection.call(() => client.subscribe(channel));
    listener(0);
  };
  const keepTrying = async (): Promise<void> => {
    while (!stopper.signal.aborted) {
      try {
        return await listen();
      } catch (error) {
        connection?.close();
        if (hasCode(error, 'ACCESS_DENIED')) {
          return logger.warn(
            {},
            `This Redis user may not subscribe to ${channel}, so new work is noticed only once a second.`,
          );
        }
        await sleep(RETRY_MS, stopper.signal);
      }
    }
  };

  void keepTrying();
  return () => {
    stopper.abort();
    connection?.close();
  };
}
