import { type Command, Option } from 'commander';
import { duration, integer, json, names, trimmed, withExamples } from '../arguments.ts';
import { print, printJson, relative, remark } from '../output.ts';
import { withApp } from '../session.ts';

interface DispatchOptions {
  readonly at?: string;
  readonly in?: number;
  readonly id?: string;
  readonly queue?: string;
  readonly priority?: number;
  readonly tries?: number;
  readonly tags?: string[];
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
    .option('--queue <name>', "overrides the class's queue", trimmed)
    .option('--priority <number>', "overrides the class's priority", integer)
    .option('--tries <count>', "overrides the class's tries", integer)
    .option('--tags <tags>', 'separated by commas', names)
    .option('--json', 'print the record as JSON');
  withExamples(
    command,
    `dispatch user.welcome '{"userId": 7}'`,
    'dispatch reports.nightly --in 2h',
    'dispatch reports.nightly --at 2030-05-01T09:00:00+02:00',
  );
  command.action(
    (name: string, text: string | undefined, { at, in: delay = 0, json: asJson, ...options }: DispatchOptions) => {
      const payload = text === undefined ? undefined : json('The payload', text);
      return withApp(command, async (app) => {
        const record = await app.schedule(name, at ?? `${delay}ms`, payload, options);
        if (asJson) return printJson(record);
        print(record.id);
        if (process.stderr.isTTY) remark(`${record.name} is ${record.state}, due ${relative(record.shouldRunAt)}.`);
      });
    },
  );
}
