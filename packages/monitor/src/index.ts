import type { IncomingMessage, ServerResponse } from 'node:http';
import { type App, inspectorOf, type Operator, type Worker, within } from '@operant/core';
import { Registry } from 'prom-client';
import { measureProcess, measureStore } from './metrics.ts';

const READY_WITHIN_MS = 2000;

export interface Monitor {
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  /** Serves paths that end in /metrics, /healthz and /readyz. It has no authentication, and shows no payloads. */
  handler(request: IncomingMessage, response: ServerResponse): void;
}

/** `services` are this process's Operator and workers, which must all be at work for it to be ready. */
export function createMonitor(app: App, services: readonly (Operator | Worker)[] = []): Monitor {
  const own = measureProcess(app);
  const metrics = async (): Promise<string> => {
    const classes = await inspectorOf(app).classes();
    for (const labels of classes) own.start(labels);
    return Registry.merge([await measureStore(app, classes, own.start), own.registry]).metrics();
  };
  const unreadiness = async (): Promise<string | undefined> => {
    if (!services.every((service) => service.isRunning)) return 'not at work';
    const read = app.get('readiness');
    return (await within(READY_WITHIN_MS, read)) &&
      (await read.then(
        () => true,
        () => false,
      ))
      ? undefined
      : 'the store does not answer';
  };
  const answer = async (path: string | undefined): Promise<[number, string]> => {
    if (path === 'metrics') return [200, await metrics()];
    // A restart would not mend an outage, so health asks only whether the event loop turns.
    if (path === 'healthz') return [200, 'ok\n'];
    if (path !== 'readyz') return [404, 'Try /metrics, /healthz or /readyz.\n'];
    const problem = await unreadiness();
    return problem ? [503, `${problem}\n`] : [200, 'ready\n'];
  };
  return {
    metrics,
    handler: (request, response) => {
      void answer(request.url?.split('?')[0]?.split('/').at(-1)).then(([status, body]) =>
        response.writeHead(status, { 'content-type': own.registry.contentType }).end(body),
      );
    },
  };
}
