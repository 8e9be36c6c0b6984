import { createInterface } from 'node:readline/promises';
import { type Filter, OperantError, parseWhere } from '@operant/core';
import type { Command } from 'commander';
import { names, trimmed } from './arguments.ts';

/** Commander would take the last value, and an action would then leave out what the others match. */
function once<Value>(flag: string, parse: (text: string) => Value): (text: string, earlier: unknown) => Value {
  return (text, earlier) => {
    if (earlier === undefined) return parse(text);
    throw new OperantError(
      'INVALID_ARGUMENT',
      `${flag} is given twice, but a filter has only one. ${flag === '--state' ? 'Separate the states by commas.' : 'Run the command once for each.'}`,
    );
  };
}

/** `aboutFrom` ends the description of `--from`. */
export function withFilterOptions(command: Command, aboutFrom = ''): Command {
  return command
    .option('--state <states>', 'separated by commas', once('--state', names))
    .option('--name <name>', 'the name of a class', once('--name', trimmed))
    .option('--queue <name>', 'a queue', once('--queue', trimmed))
    .option('--tag <tag>', 'a tag', once('--tag', trimmed))
    .option('--key <key>', 'a key', once('--key', String))
    .option('--group <group>', 'the group of a limit, such as a tenant', once('--group', String))
    .option('--parent <id>', 'the children of an operation', once('--parent', trimmed))
    .option('--error <text>', 'a text in the name, message, code or causes of the last error', once('--error', String))
    .option('--retrying', 'those whose latest try threw, and that will be tried again')
    .option('--diverged', 'those whose stored steps do not match the code')
    .option('--owing', 'those that have ended with an undo that could not be done')
    .option('--blocking', 'those that have failed and block their ordered group')
    .option('--ready', 'those that wait for nothing but their time, a limit or a worker')
    .option('--from <time>', `ended, or due, from this time on: an ISO time with an offset, or '2h ago'${aboutFrom}`)
    .option('--to <time>', 'and up to this one')
    .option(
      '--where <field=value>',
      `a field of the payload, such as userId=7, or JSON: '{"userId": 7}'`,
      (text, earlier?: Filter['where']) => parseWhere('--where', text, earlier),
    );
}

/** Asks only on a terminal, so that scripts are never left waiting. */
export async function confirm(question: string, yes: boolean | undefined): Promise<void> {
  if (yes || !process.stdin.isTTY) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).catch(() => '');
  terminal.close();
  if (!/^\s*y(es)?\s*$/i.test(answer)) throw new OperantError('OPERATION_CANCELED', 'Nothing was changed.');
}
