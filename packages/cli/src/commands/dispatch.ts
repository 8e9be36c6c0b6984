import { type App, OperantError, parseJson, parseWhen } from '@operant/core';
import { type Command, Option } from 'commander';
import { duration, integer, names, positive, trimmed, withExamples } from '../arguments.ts';
import { count, print, printJson, relative, remark } from '../output.ts';
import { withApp } from '../session.ts';

interface DispatchOptions {
  readonly at?: string;
  readonly in?: number;
  readonly id?: string;
  readonly key?: string;
  readonly ifExists?: 'keep' | 'replace';
  readonly maxWait?: number;
  readonly uniqueFor?: number;
  readonly expires?: string;
  readonly after?: string[];
  readonly afterFailure?: 'fail' | 'run';
  readonly queue?: string;
  readonly priority?: number;
  readonly tries?: number;
  readonly tags?: string[];
  readonly maxPending?: number;
  readonly file?: string;
  readonly fromLine?: number;
  readonly json?: boolean;
}

export function addDispatchCommand(program: Command): void {
  const command = program
    .command('dispatch')
    .description('store an operation, due now or later, and print its id')
    .argument('<name>', 'the name of its class', trimmed)
    .argument('[payload]', 'as JSON')
    .addOption(new Option('--at <time>', 'an ISO time with an offset').conflicts('in'))
    .option('--in <duration>', 'a delay with its unit, such as 90s or 2h', duration('--in'))
    .option('--id <id>', 'makes the command safe to repeat', trimmed)
    .option('--key <key>', 'only one unfinished operation of the class can have it')
    .option('--if-exists <keep|replace>', 'what to do if the key is held (default: keep)')
    .option('--max-wait <duration>', 'with replace, run at most this long after the first call', duration('--max-wait'))
    .option('--unique-for <duration>', 'hold the key this long after the end', duration('--unique-for'))
    .option('--expires <when>', 'cancel it unless it starts by this time, or this long after it is due')
    .option('--after <ids>', 'operations that must end first, separated by commas', names)
    .option('--after-failure <fail|run>', 'what to do if one of those fails (default: fail)')
    .option('--queue <name>', "overrides the class's queue", trimmed)
    .option('--priority <number>', "overrides the class's priority", integer)
    .option('--tries <count>', "overrides the class's tries", integer)
    .option('--tags <tags>', 'separated by commas', names)
    .option('--max-pending <count>', 'refuse if the queue would then have more waiting', integer)
    .addOption(
      new Option('--file <path>', 'a JSON array of payloads, or one on each line; - is standard input').conflicts([
        'id',
        'key',
      ]),
    )
    .option('--from-line <number>', "skip the lines, or the array's items, before this one", positive)
    .option('--json', 'print the record as JSON');
  withExamples(
    command,
    `dispatch user.welcome '{"userId": 7}'`,
    'dispatch user.welcome --file users.jsonl',
    'dispatch reports.nightly --in 2h',
    'dispatch reports.nightly --at 2030-05-01T09:00:00+02:00',
  );
  command.action((name: string, text: string | undefined, options: DispatchOptions) => {
    if (options.file !== undefined && text !== undefined)
      throw new OperantError('INVALID_ARGUMENT', 'Give a payload or --file, not both.');
    const payload = text === undefined ? undefined : parseJson('The payload', text);
    return withApp(command, (app) => dispatch(app, name, payload, options), { needsConfig: true });
  });
}

async function dispatch(app: App, name: string, payload: unknown, options: DispatchOptions): Promise<void> {
  const { at: time, in: delay = 0, json: asJson, file, fromLine = 1, maxPending, ...item } = options;
  if (time !== undefined) parseWhen('--at', time);
  const at = time ?? `${delay}ms`;
  if (file !== undefined) {
    const lines = new (await import('../file-import.ts')).FileImport(
      app,
      name,
      { ...item, at },
      { fromLine, maxPending },
    );
    await lines.run(file);
    return asJson ? printJson({ stored: lines.stored }) : print(`Stored ${count(lines.stored, 'operation')}.`);
  }
  const record = await app.schedule(name, at, payload, { ...item, maxPending });
  if (asJson) return printJson(record);
  print(record.id);
  if (process.stderr.isTTY) remark(`${record.name} is ${record.state}, due ${relative(record.shouldRunAt)}.`);
}
