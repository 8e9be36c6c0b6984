import { createInterface } from 'node:readline/promises';
import { type Filter, OperantError } from '@operant/core';
import type { Command } from 'commander';
import { json, names, trimmed } from './arguments.ts';

export function withFilterOptions(command: Command): Command {
  return command
    .option('--state <states>', 'separated by commas', names)
    .option('--name <name>', 'the name of a class', trimmed)
    .option('--queue <name>', 'a queue', trimmed)
    .option('--tag <tag>', 'a tag', trimmed)
    .option('--from <time>', "ended, or due, from this time on: an ISO time with an offset, or '2h ago'")
    .option('--to <time>', 'and up to this one')
    .option('--where <field=value>', `a field of the payload, such as userId=7, or JSON: '{"userId": 7}'`, where);
}

/** A value is read as JSON if it can be, and is otherwise a text. Dots lead into objects. */
function where(text: string, earlier: Filter['where'] = {}): Filter['where'] {
  const [, path, value = ''] = /^\s*([^={]+?)\s*=(.*)$/s.exec(text) ?? [];
  if (path === undefined) return merge(earlier, json('--where', text)) as Filter['where'];
  const isJson = /^\s*(-?(0|[1-9]\d*)(\.\d+)?|true|false|null|["[{].*)\s*$/s.test(value);
  const field = path
    .split('.')
    .reduceRight<unknown>((inner, key) => ({ [key]: inner }), isJson ? json('--where', value) : value.trim());
  return merge(earlier, field) as Filter['where'];
}

function merge(a: unknown, b: unknown): unknown {
  const isObject = (value: unknown): value is Record<string, unknown> => value?.constructor === Object;
  if (!isObject(a) || !isObject(b)) return b;
  return { ...a, ...Object.fromEntries(Object.entries(b).map(([key, value]) => [key, merge(a[key], value)])) };
}

/** Asks only on a terminal, so that scripts are never left waiting. */
export async function confirm(question: string, yes: boolean | undefined): Promise<void> {
  if (yes || !process.stdin.isTTY) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).catch(() => '');
  terminal.close();
  if (!/^\s*y(es)?\s*$/i.test(answer)) throw new OperantError('OPERATION_CANCELED', 'Nothing was changed.');
}
