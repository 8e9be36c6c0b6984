import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type App, checkInteger, fault, type Operator, type Worker } from '@operant/core';
import { watchedToken } from './watched.ts';

const DASHBOARD_PORT = 4747;
const LOOPBACK = '127.0.0.1';

export interface HttpOptions {
  readonly dashboard?: boolean;
  readonly port?: number;
  readonly host?: string;
  readonly readOnly?: boolean;
  readonly metricsPort?: number;
  readonly metricsHost?: string;
}

/** Resolves to the origin that it listens on. */
async function listen(handler: RequestListener, port: number, host: string): Promise<string> {
  const server = createServer(handler).listen(checkInteger('The port', port, 0, 65_535), host);
  await once(server, 'listening').catch((error: unknown) => {
    throw fault('INVALID_CONFIG', `Cannot listen on ${host} port ${port}`, error, 'Choose another port.');
  });
  const shown = ['0.0.0.0', '::'].includes(host) ? LOOPBACK : host.includes(':') ? `[${host}]` : host;
  return `http://${shown}:${(server.address() as AddressInfo).port}`;
}

/** The URL holds the token, so it goes to whoever started the command, and not to the log. */
export async function serveDashboard(
  app: App,
  { port = DASHBOARD_PORT, host = LOOPBACK, readOnly }: HttpOptions,
): Promise<string> {
  const { createDashboard, tokenGuard } = await import('@operant/dashboard/standalone');
  const { token, authenticate } = tokenGuard(host, watchedToken);
  return `${await listen(createDashboard(app, { authenticate, readOnly }).handler, port, host)}/?token=${token}`;
}

export async function serveMetrics(
  app: App,
  services: (Operator | Worker)[],
  port: number,
  host: string = LOOPBACK,
): Promise<void> {
  const { createMonitor } = await import('@operant/monitor');
  const origin = await listen(createMonitor(app, services).handler, port, host);
  app.logger.info({}, `Serving /metrics, /healthz and /readyz at ${origin}`);
}
