import { OperantError, parseJson } from '@operant/core';
import type { Command } from 'commander';
import { trimmed, withExamples } from '../arguments.ts';
import { print, printJson } from '../output.ts';
import { withApp } from '../session.ts';

interface SendOptions {
  readonly key?: string;
  readonly start?: string | true;
  readonly id?: string;
  readonly json?: boolean;
}

export function addSendCommand(program: Command): void {
  const command = program
    .command('send')
    .description('send a message to an operation, which takes it with this.receive()')
    .argument('<operation>', 'its id or, with --key, the name of its class', trimmed)
    .argument('<message>', 'the name of the message', trimmed)
    .argument('[value]', 'as JSON')
    .option('--key <key>', 'find the operation by its key')
    .option('--start [payload]', 'with --key: start the operation if the key is free, with this payload as JSON')
    .option('--id <id>', 'makes the command safe to repeat', trimmed)
    .option('--json', 'print { sent } as JSON');
  withExamples(
    command,
    `send order-1042 approved '{"by": "finance"}'`,
    'send order.fulfil paid --key 1042 --id evt_81',
  );
  command.action((target: string, name: string, text: string | undefined, { key, start, id, json }: SendOptions) => {
    if (start !== undefined && key === undefined)
      throw new OperantError('INVALID_ARGUMENT', '--start needs --key, and the name of a class in the place of an id.');
    const starting = start === undefined ? {} : { start: start === true ? undefined : parseJson('--start', start) };
    const value = text === undefined ? undefined : parseJson('The value', text);
    return withApp(command, async (app) => {
      const sent = await (key === undefined
        ? app.send(target, name, value, { id })
        : app.send(target, { key, ...starting }, name, value, { id }));
      if (json) printJson({ sent });
      else print(sent ? `Sent ${name}.` : `${name} with that id was sent before, and counts once.`);
    });
  });
}
