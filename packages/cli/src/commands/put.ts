import { OperantError } from '@operant/core';
import { SHELL_COMMAND, type ShellPayload } from '@operant/shell';
import type { Command } from 'commander';
import { integer, seconds, trimmed, withExamples } from '../arguments.ts';
import { print, remark } from '../output.ts';
import { configOf, givenConfig, withAppAt } from '../session.ts';

interface PutOptions {
  readonly cmd?: string;
  readonly comment?: string;
  readonly id?: string;
  readonly delay?: number;
  readonly tries?: number;
  readonly tries_delay?: number;
  readonly timeout?: number;
}

export function addPutCommand(program: Command): void {
  const put = program
    .command('put')
    .description('store a shell command, to run in this folder, and print its id')
    .argument('[program...]', 'a program and its arguments, after --; no shell sees them')
    .option('--cmd <line>', 'a line for /bin/sh')
    .option('--comment <text>', 'shown beside it')
    .option('--id <id>', 'makes the command safe to repeat', trimmed)
    .option('--delay <seconds>', 'run it this much later', seconds('--delay'))
    .option('--tries <count>', 'how many failures end it (default: 1)', integer)
    .option('--tries_delay <seconds>', 'the wait between tries (default: 180)', seconds('--tries_delay'))
    .option('--timeout <seconds>', 'kill it after this long (default: never)', seconds('--timeout'));
  withExamples(
    put,
    "put --cmd='tar czf backup.tgz photos' --comment='weekly backup'",
    "put --cmd='./sync.sh' --delay=60 --tries=3",
    'put -- ffmpeg -i "my film.mov" out.mp4',
  );
  put.action(
    async (words: string[], { cmd, comment, id, delay = 0, tries = 1, tries_delay: backoff, timeout }: PutOptions) => {
      if ((cmd === undefined) === (words.length === 0)) {
        throw new OperantError('INVALID_ARGUMENT', "Give the command once: as --cmd='…', in quotes, or after --.");
      }
      const payload: ShellPayload = { command: cmd ?? words, cwd: process.cwd(), ...(comment ? { comment } : {}) };
      const options = {
        id: id || undefined,
        tries,
        backoff,
        timeout: timeout || undefined,
        onInterrupt: tries > 1 ? 'retry' : 'fail',
      } as const;
      // A config that merely lies in this folder may name a shared store, so it is used only when asked for.
      const [nearest, isGiven] = [configOf(put), givenConfig(put) !== undefined];
      await withAppAt(isGiven ? nearest : undefined, async (app) => {
        const record = await app.schedule(SHELL_COMMAND, `${delay}ms`, payload, options).catch(explainUnknown);
        print(record.id);
      });
      if (nearest && !isGiven) {
        remark(
          `This went to your own store. A worker started in this folder would use ${nearest} and not see it: start one in a folder with no config file, or add --config.`,
        );
      }
    },
  );
}

function explainUnknown(error: unknown): never {
  if (!(error instanceof OperantError && error.code === 'UNKNOWN_CLASS')) throw error;
  throw new OperantError(
    error.code,
    'This app does not run shell commands. To allow them, add ShellCommand to its operations.',
  );
}
