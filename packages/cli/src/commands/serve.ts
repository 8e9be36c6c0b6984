import type { App } from '@operant/core';
import { type LogSink, sinkTo } from '@operant/operant/logger';
import { type Command, Option } from 'commander';
import { boolean, duration, integer, names, positive, seconds, withExamples } from '../arguments.ts';
import { noConfig } from '../config.ts';
import { workerFile } from '../home.ts';
import { type HttpOptions, serveDashboard } from '../http.ts';
import { sinkToFile } from '../log-file.ts';
import { print, printJson } from '../output.ts';
import { ProgressBar } from '../progress-bar.ts';
import { onSignals, type Roles, type ServeOptions, serve } from '../serving.ts';
import { configOf, withApp, withAppAt } from '../session.ts';

interface CommandOptions extends ServeOptions {
  readonly singleMode?: boolean;
  readonly watch?: boolean;
}

export function addServeCommands(program: Command): void {
  const start = workerOptions(
    operatorOptions(program.command('start').description('run an Operator and a worker in one process')),
  )
    .addOption(new Option('--until-empty', 'exit when nothing is due, queued or running').conflicts('cron'))
    .addOption(
      new Option('--watch', 'restart when a source file changes').conflicts([
        'untilEmpty',
        'maxTime',
        'maxOperations',
        'maxMemory',
      ]),
    )
    .option('--max-time <duration>', 'stop after this long', duration('--max-time'))
    .option('--max-operations <count>', 'stop after starting this many', positive)
    .option('--max-memory <MB>', 'stop when the process takes this much memory', positive);
  withExamples(
    start,
    'start',
    'start --watch --dashboard',
    'start --concurrency 50',
    'start --until-empty --max-time 2h',
  ).action((options: CommandOptions) => run(start, options, { operator: true, worker: true }));

  const operator = operatorOptions(
    program.command('operator').description('queue operations as they fall due, or on a cron'),
  );
  withExamples(
    operator,
    'operator',
    "operator --cron '* * * * *'",
    "operator --cron '0 9 * * 1-5' --timezone Europe/Berlin",
  ).action((options: CommandOptions) => run(operator, options, { operator: true, worker: false }));

  const queue = program
    .command('queue')
    .description('make one pass over what is due, and exit')
    .option('--json', 'print the counts as JSON');
  withExamples(queue, 'queue').action(({ json }: { json?: boolean }) =>
    withApp(queue, (app) => passOnce(app, json), {
      needsConfig: true,
      logTo: json ? undefined : sinkTo(process.stdout),
    }),
  );

  const worker = workerOptions(
    program.command('worker').description('run queued operations or, with no config file, shell commands'),
  );
  withExamples(
    worker,
    'worker',
    'worker --queues mail,webhooks --concurrency 50',
    'worker --queues mail:20,reports:2',
    'worker --single-mode=true --silent-mode=true',
  ).action((options: CommandOptions) => run(worker, options, { operator: false, worker: true }));

  const dashboard = program.command('dashboard').description('serve the dashboard, and print its URL');
  withExamples(dashboard, 'dashboard', 'dashboard --port 8080 --read-only').action((options: HttpOptions) =>
    withApp(dashboard, async (app) => {
      print(await serveDashboard(app, options));
      await new Promise<void>((resolve) => onSignals(resolve));
    }),
  );

  for (const command of [start.option('--dashboard', 'serve the dashboard too'), dashboard]) {
    command
      .option('--port <number>', "the dashboard's port (default: 4747)", integer)
      .option('--host <address>', 'the address that it listens on (default: 127.0.0.1)')
      .option('--read-only', 'let it change nothing');
  }
  for (const command of [start, operator, worker]) {
    command
      .option('--metrics-port <number>', 'serve /metrics, /healthz and /readyz', integer)
      .option('--metrics-host <address>', 'the address that those listen on (default: 127.0.0.1)');
  }
}

async function run(command: Command, options: CommandOptions, roles: Roles): Promise<void> {
  const config = configOf(command);
  if (options.watch && !config) throw noConfig();
  if (options.watch && config) return (await import('../watch.ts')).restartOnChanges(config);
  if (options.singleMode && !(await import('@operant/sql/sqlite')).tryLock(workerFile(config, 'lock'))) return;
  const bar = new ProgressBar();
  const toTerminal: LogSink = (json) => {
    bar.clear();
    sinkTo(process.stdout)(json);
  };
  const logsToFile = options.silentMode || (!config && roles.worker);
  const sinks = [
    ...(options.silentMode ? [] : [toTerminal]),
    ...(logsToFile ? [sinkToFile(workerFile(config, 'log'))] : []),
  ];
  const logTo: LogSink = (json) => {
    for (const sink of sinks) sink(json);
  };
  const work = (app: App): Promise<void> => {
    if (config) return serve(app, options, roles, bar);
    app.logger.info({}, 'There is no config file here, so this runs the shell commands that "operant put" stores.');
    return serve(app, { concurrency: 1, ...options }, { operator: true, worker: true }, bar);
  };
  await withAppAt(config, work, { needsConfig: !roles.worker, isServing: true, logTo });
}

function operatorOptions(command: Command): Command {
  return command
    .option('--cron <expression>', 'queue only at these ticks (default: whenever work is due)')
    .option('--timezone <zone>', 'the IANA zone of --cron (default: UTC)');
}

function workerOptions(command: Command): Command {
  return command
    .option(
      '--queues <names>',
      'serve only these, separated by commas; mail:20 has 20 slots of its own (default: every queue)',
      names,
    )
    .option(
      '--concurrency <count>',
      'how many operations run at a time (default: 10, or 1 with no config file)',
      integer,
    )
    .option('--grace <duration>', 'how long running operations get at shutdown (default: 25s)', duration('--grace'))
    .option('--single-mode [boolean]', 'exit quietly if another in single mode is running', boolean)
    .option('--silent-mode [boolean]', 'write only to the file that "operant log" reads', boolean)
    .option(
      '--sleep <seconds>',
      'for Q-Server scripts; it has no effect, as new work wakes the worker',
      seconds('--sleep'),
    );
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
