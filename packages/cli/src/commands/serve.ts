import { type App, formatDuration, type Operator, type Worker } from '@operant/core';
import type { Command } from 'commander';
import { logActivity } from '../activity.ts';
import { duration, integer, names, withExamples } from '../arguments.ts';
import { printJson } from '../output.ts';
import { withApp } from '../session.ts';

interface ServeOptions {
  readonly cron?: string;
  readonly timezone?: string;
  readonly queues?: string[];
  readonly concurrency?: number;
  readonly grace?: number;
}

const DEFAULT_GRACE_MS = 25_000;

export function addServeCommands(program: Command): void {
  const start = workerOptions(
    operatorOptions(program.command('start').description('run an Operator and a worker in one process')),
  );
  withExamples(start, 'start', 'start --concurrency 50').action((options: ServeOptions) =>
    withApp(start, (app) => serve(app, options, { operator: true, worker: true }), { logsToStdout: true }),
  );

  const operator = operatorOptions(
    program.command('operator').description('queue operations as they fall due, or on a cron'),
  );
  withExamples(
    operator,
    'operator',
    "operator --cron '* * * * *'",
    "operator --cron '0 9 * * 1-5' --timezone Europe/Berlin",
  ).action((options: ServeOptions) =>
    withApp(operator, (app) => serve(app, options, { operator: true }), { logsToStdout: true }),
  );

  const queue = program
    .command('queue')
    .description('make one pass over what is due, and exit')
    .option('--json', 'print the counts as JSON');
  withExamples(queue, 'queue').action(({ json }: { json?: boolean }) =>
    withApp(queue, (app) => passOnce(app, json), { logsToStdout: !json }),
  );

  const worker = workerOptions(program.command('worker').description('run queued operations'));
  withExamples(worker, 'worker', 'worker --queues mail,webhooks --concurrency 50').action((options: ServeOptions) =>
    withApp(worker, (app) => serve(app, options, { worker: true }), { logsToStdout: true }),
  );
}

function operatorOptions(command: Command): Command {
  return command
    .option('--cron <expression>', 'queue only at these ticks (default: whenever work is due)')
    .option('--timezone <zone>', 'the IANA zone of --cron (default: UTC)');
}

function workerOptions(command: Command): Command {
  return command
    .option('--queues <names>', 'serve only these, separated by commas (default: every queue)', names)
    .option('--concurrency <count>', 'how many operations run at a time (default: 10)', integer)
    .option('--grace <duration>', 'how long running operations get at shutdown (default: 25s)', duration('--grace'));
}

async function passOnce(app: App, json: boolean | undefined): Promise<void> {
  const result = await app.operator().queue();
  const { queued, refused, recovered, pruned } = result;
  if (json) printJson(result);
  else
    app.logger.info(
      process.stdout.isTTY ? {} : result,
      `Queued ${queued}, refused ${refused}, recovered ${recovered}, pruned ${pruned}.`,
    );
}

/** Runs until a signal. The first asks for a graceful stop; a second exits at once, and recovery does the rest. */
async function serve(app: App, options: ServeOptions, roles: { operator?: true; worker?: true }): Promise<void> {
  const { cron, timezone, queues, concurrency, grace = DEFAULT_GRACE_MS } = options;
  const operator: Operator | undefined = roles.operator && app.operator({ cron, timezone });
  const worker: Worker | undefined = roles.worker && app.worker({ queues, concurrency });
  const flush = logActivity(app);
  const stop = (): Promise<unknown> => Promise.all([operator?.stop(), worker?.stop({ grace })]);

  let signals = 0;
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.on(signal, () => {
      // npm and the terminal both pass on one Ctrl-C, so two in an instant are one.
      if (signals > 0 && performance.now() - signals > 500) process.exit(130);
      if (signals > 0) return;
      signals = performance.now();
      app.logger.info({}, worker ? `Stopping. Running operations have ${formatDuration(grace)} to end.` : 'Stopping.');
      void stop();
    });
  }

  try {
    await Promise.all([operator?.start(), worker?.start()]);
    if (operator)
      app.logger.info(
        {},
        `Operator started. It queues ${cron ? `on ${cron} (${timezone ?? 'UTC'})` : 'whenever work is due'}.`,
      );
    if (worker)
      app.logger.info(
        {},
        `Worker started. It runs ${concurrency ?? 10} at a time from ${queues?.join(', ') ?? 'every queue'}.`,
      );
    await Promise.all([operator?.done, worker?.done]);
  } finally {
    await stop();
    flush();
  }
}
