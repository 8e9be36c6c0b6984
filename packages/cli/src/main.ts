#!/usr/bin/env node
import { inspect } from 'node:util';
import { OperantError } from '@operant/core';
import { Command, CommanderError } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { withExamples } from './arguments.ts';
import { addActionCommands } from './commands/act.ts';
import { addControlCommands } from './commands/control.ts';
import { addDispatchCommand } from './commands/dispatch.ts';
import { addEraseCommand } from './commands/erase.ts';
import { addLimitsCommand } from './commands/limits.ts';
import { addListCommand } from './commands/list.ts';
import { addLogCommand } from './commands/log.ts';
import { addPutCommand } from './commands/put.ts';
import { addQueuesCommand } from './commands/queues.ts';
import { addScaffoldCommands } from './commands/scaffold.ts';
import { addSchedulesCommand } from './commands/schedules.ts';
import { addSendCommand } from './commands/send.ts';
import { addServeCommands } from './commands/serve.ts';
import { addShowCommand } from './commands/show.ts';
import { addStatsCommand } from './commands/stats.ts';
import { addStatusCommand } from './commands/status.ts';
import { addTransferCommands } from './commands/transfer.ts';
import { addUpkeepCommands } from './commands/upkeep.ts';
import { remark } from './output.ts';

const USAGE_ERROR = 2;

const program = new Command('operant')
  .description('Runs work that must happen later.')
  .version(manifest.version)
  .option('-c, --config <file>', 'the config file (default: the nearest operant.config.ts, .js or .mjs)')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('Add --help to see the options and examples.')
  .exitOverride();
for (const add of [
  addScaffoldCommands,
  addServeCommands,
  addDispatchCommand,
  addSendCommand,
  addListCommand,
  addShowCommand,
  addStatusCommand,
  addStatsCommand,
  addActionCommands,
  addQueuesCommand,
  addSchedulesCommand,
  addLimitsCommand,
  addPutCommand,
  addControlCommands,
  addLogCommand,
  addTransferCommands,
  addEraseCommand,
  addUpkeepCommands,
])
  add(program);
withExamples(
  program,
  'start',
  `dispatch user.welcome '{"userId": 7}' --in 1h`,
  'list --state failed',
  "put --cmd='./backup.sh'",
  'worker --help',
);

// A reader that goes away, such as `head`, is not a fault of ours.
process.stdout.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
// The user's own modules may hold connections open, so the process does not wait to fall idle.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
);
process.exit();

/** Only a fault in Operant itself shows a stack. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : USAGE_ERROR;
  if (!(error instanceof OperantError)) {
    for (const line of inspect(error).split('\n')) remark(line);
    return 1;
  }
  for (const line of `error: ${error.message}`.split('\n')) remark(line);
  return error.code === 'INVALID_ARGUMENT' ? USAGE_ERROR : 1;
}
