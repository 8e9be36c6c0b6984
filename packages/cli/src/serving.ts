import { type App, describeThrown, formatDuration } from '@operant/core';
import { logActivity } from './activity.ts';
import { Drain, type DrainOptions, isBounded } from './drain.ts';
import { type HttpOptions, serveDashboard, serveMetrics } from './http.ts';
import { print, remark } from './output.ts';
import type { ProgressBar } from './progress-bar.ts';
import { onWatcherGone } from './watched.ts';

const DEFAULT_GRACE_MS = 25_000;
/** npm and the terminal both pass on one Ctrl-C, so two within this long are one. */
const SAME_SIGNAL_MS = 500;

export interface ServeOptions extends DrainOptions, HttpOptions {
  readonly cron?: string;
  readonly timezone?: string;
  readonly concurrency?: number | undefined;
  readonly grace?: number;
  readonly silentMode?: boolean;
}

export interface Roles {
  readonly operator: boolean;
  readonly worker: boolean;
}

/** The first signal calls `stop`. A second exits at once, and recovery does the rest. */
export function onSignals(stop: () => void): void {
  let firstAt: number | undefined;
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.on(signal, () => {
      if (firstAt === undefined) stop();
      else if (performance.now() - firstAt > SAME_SIGNAL_MS) process.exit(130);
      firstAt ??= performance.now();
    });
  }
}

/** Runs until a signal, a request to stop, or one of the bounds. */
export async function serve(app: App, options: ServeOptions, roles: Roles, bar: ProgressBar): Promise<void> {
  const { cron, timezone, queues, concurrency, maxOperations, grace = DEFAULT_GRACE_MS } = options;
  const operator = roles.operator ? app.operator({ cron, timezone }) : undefined;
  const worker = roles.worker ? app.worker({ queues, concurrency, maxOperations }) : undefined;
  const drain = isBounded(options) ? new Drain(app, options, bar) : undefined;
  const flush = logActivity(app, { successes: !(options.untilEmpty && process.stderr.isTTY) });
  const stopper = new AbortController();
  const stop = (): Promise<unknown> => {
    stopper.abort();
    return Promise.all([operator?.stop(), worker?.stop({ grace })]);
  };
  process.on('uncaughtExceptionMonitor', (error) => {
    const message =
      'An error was not caught, perhaps for want of an await, so this process is crashing. Its operations will be recovered.';
    app.logger.error({ error: describeThrown(error) }, message);
  });
  const stopAndSay = (): void => {
    if (stopper.signal.aborted) return;
    app.logger.info({}, worker ? `Stopping. Running operations have ${formatDuration(grace)} to end.` : 'Stopping.');
    void stop();
  };
  onSignals(stopAndSay);

  try {
    const services = [operator, worker].filter((service) => service !== undefined);
    if (options.metricsPort !== undefined) await serveMetrics(app, services, options.metricsPort, options.metricsHost);
    if (options.dashboard) remark(`The dashboard is at ${await serveDashboard(app, options)}`);
    await Promise.all([operator?.start(), worker?.start()]);
    onWatcherGone(stopAndSay);
    const ticks = cron ? `on ${cron} (${timezone ?? 'UTC'})` : 'whenever work is due';
    const share = `${concurrency ?? 10} at a time from ${queues?.join(', ') ?? 'every queue'}`;
    void operator?.ready.then(
      (ready) => ready && app.logger.info({}, `Operator started on ${app.location}. It queues ${ticks}.`),
    );
    void worker?.ready.then(
      (ready) => ready && app.logger.info({}, `Worker started on ${app.location}. It runs ${share}.`),
    );
    await Promise.race([operator?.done, worker?.done, drain?.watch(stopper.signal)].filter(Boolean));
  } finally {
    await stop();
    bar.clear();
    flush();
  }
  if (!drain) return;
  const { fields, message } = await drain.summary();
  if (process.stdout.isTTY && !options.silentMode) print(message);
  else app.logger.info(fields, message);
}
