import { subscribe } from 'node:diagnostics_channel';
import { hostname } from 'node:os';
import { type App, hasCode, notFound, OperantError, parseJson, sleep } from '@operant/core';
import { isAlive, OUTPUT_CHANNEL, type OutputChunk, SHELL_COMMAND, type ShellReport } from '@operant/shell';
import type { Command } from 'commander';
import { trimmed, withExamples } from '../arguments.ts';
import { count, describeValue, print, printJson, remark } from '../output.ts';
import { onSignals } from '../serving.ts';
import { withApp } from '../session.ts';

const KILL_PATIENCE_MS = 10_000;

export function addControlCommands(program: Command): void {
  const stop = program
    .command('stop')
    .description('ask the running workers to finish what they have and exit')
    .option('--all', 'needed on a server store, where it reaches every machine');
  withExamples(stop, 'stop', 'stop --all').action(({ all }: { all?: boolean }) =>
    withApp(stop, (app) => stopWorkers(app, all)),
  );

  const run = program
    .command('run')
    .description('run a stored operation now, in the foreground')
    .argument('<id>', 'its id', trimmed)
    .option('--json', 'print the result as JSON');
  withExamples(run, 'run weekly-backup').action((id: string, options: { json?: boolean }) =>
    withApp(run, (app) => inForeground(app, () => app.runNow(id), options.json)),
  );

  const execute = program
    .command('execute')
    .description('store an operation and run it in the foreground, for debugging')
    .argument('<name>', 'the name of its class', trimmed)
    .argument('[payload]', 'as JSON')
    .option('--json', 'print the result as JSON');
  withExamples(execute, `execute user.welcome '{"userId": 7}'`).action(
    (name: string, text: string | undefined, options: { json?: boolean }) => {
      const payload = text === undefined ? undefined : parseJson('The payload', text);
      return withApp(execute, (app) => inForeground(app, () => app.dispatchNow(name, payload), options.json), {
        needsConfig: true,
      });
    },
  );

  const kill = program
    .command('kill')
    .description('cancel an operation, and end its command with all its descendants')
    .argument('<id>', 'its id', trimmed);
  withExamples(kill, 'kill weekly-backup').action((id: string) => withApp(kill, (app) => killOne(app, id)));
}

async function stopWorkers(app: App, all: boolean | undefined): Promise<void> {
  const { store, workers } = await app.status();
  if (store !== 'sqlite' && !all) {
    const message = `This store is on a server, so stop reaches the workers on every machine (${workers.length} now). Add --all if you mean that.`;
    throw new OperantError('INVALID_ARGUMENT', message);
  }
  const asked = await app.stopWorkers();
  print(asked === 0 ? 'No worker is running.' : `Asked ${count(asked, 'worker')} to finish what is running and exit.`);
}

/** A shell command prints as it goes. Any other operation prints its result. Ctrl-C cancels. */
async function inForeground(app: App, start: () => Promise<unknown>, asJson: boolean | undefined): Promise<void> {
  let isShell = false;
  const stopListening = app.on('started', ({ id, name }) => {
    stopListening();
    isShell = name === SHELL_COMMAND;
    onSignals(() => void app.cancel(id));
  });
  subscribe(OUTPUT_CHANNEL, (chunk) =>
    process[asJson ? 'stderr' : (chunk as OutputChunk).stream].write((chunk as OutputChunk).text),
  );
  try {
    const result = await start();
    if (asJson) printJson(result);
    else if (!isShell && result !== undefined) print(typeof result === 'string' ? result : describeValue(result));
  } catch (error) {
    if (!hasCode(error, 'OPERATION_FAILED')) throw error;
    const { stack = '', code } = Object(error.cause) as { stack?: string; code?: unknown };
    remark(`error: ${error.message.split('\n', 1)[0]}`);
    // This stack is the user's own, and is what they came for.
    if (!isShell && !(error.cause instanceof OperantError)) for (const line of String(stack).split('\n')) remark(line);
    process.exitCode = isShell && typeof code === 'number' ? code : 1;
  }
}

/** The worker does the killing. On its own machine, this waits to see it done. */
async function killOne(app: App, id: string): Promise<void> {
  const applied = await app.cancel(id);
  const record = await app.get(id);
  if (!record) throw notFound(id);
  if (!applied) throw new OperantError('WRONG_STATE', `${id} is ${record.state} already.`);
  const report = record.name === SHELL_COMMAND ? (record.progress as ShellReport | undefined) : undefined;
  if (report?.host !== hostname() || report.exitCode !== null) return print(`Canceled ${id}`);
  for (const began = performance.now(); isAlive(report.pid, report.mark); await sleep(50)) {
    if (performance.now() - began > KILL_PATIENCE_MS) {
      throw new OperantError(
        'TIMEOUT',
        `${id} is canceled, but its worker has not ended process group ${report.pid}. Is that worker frozen?`,
      );
    }
  }
  print(`Killed ${id}`);
}
