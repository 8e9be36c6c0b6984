import { existsSync, readFileSync, statSync } from 'node:fs';
import { sleep } from '@operant/core';
import { readable } from '@operant/operant/logger';
import type { Command } from 'commander';
import { integer, withExamples } from '../arguments.ts';
import { workerFile } from '../home.ts';
import { previousOf } from '../log-file.ts';
import { print, remark } from '../output.ts';
import { configOf } from '../session.ts';

const FOLLOW_MS = 200;

interface LogOptions {
  readonly lines?: number;
  readonly follow?: boolean;
  readonly json?: boolean;
}

export function addLogCommand(program: Command): void {
  const log = program
    .command('log')
    .description('show the log of workers in silent mode, and of those with no config file')
    .option('--lines <count>', 'how many of the last lines (default: 50)', integer)
    .option('--follow', 'keep showing new lines')
    .option('--json', 'print the lines as JSON');
  withExamples(log, 'log --lines=200', 'log --follow').action(async ({ lines = 50, follow, json }: LogOptions) => {
    const path = workerFile(configOf(log), 'log');
    const show = (line: string): void => (json ? print(line) : showReadable(line));
    let [version, seen] = [versionOf(path), readLines(path)];
    if (seen.length === 0 && !follow) remark('The log is empty.');
    for (const line of lines > 0 ? seen.slice(-lines) : []) show(line);
    while (follow && process.stdout.writable) {
      await sleep(FOLLOW_MS);
      if (version === versionOf(path)) continue;
      version = versionOf(path);
      // The file may have been moved aside meanwhile, so the place is found by its last line.
      const [last, all] = [seen.at(-1) ?? '', readLines(path)];
      for (const line of all.slice(all.lastIndexOf(last) + 1)) show(line);
      seen = all;
    }
  });
}

/** Both files together are small enough to read whole. A line that is still being written is left out. */
function readLines(path: string): string[] {
  return [previousOf(path), path].flatMap((file) =>
    existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [],
  );
}

function versionOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return `${stats?.ino} ${stats?.size}`;
}

function showReadable(line: string): void {
  try {
    process.stdout.write(readable(JSON.parse(line), process.stdout));
  } catch {
    print(line);
  }
}
