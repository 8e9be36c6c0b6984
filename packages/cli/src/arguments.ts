import { parseDuration } from '@operant/core';
import { type Command, InvalidArgumentError } from 'commander';

export function integer(text: string): number {
  if (/^\s*[+-]?\d+\s*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

/** A bare number is refused: on a command line it could as well be seconds. */
export function duration(flag: string): (text: string) => number {
  return (text) => parseDuration(flag, text);
}

/** Separated by commas, or given several times. */
export function names(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map(trimmed).filter(Boolean)];
}

export function trimmed(text: string): string {
  return text.trim();
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  $ operant ${example}`).join('\n')}`);
}

/** For the flags that Q-Server has in seconds. A unit is taken too. */
export function seconds(flag: string): (text: string) => number {
  return (text) => parseDuration(flag, /^\s*\d+(\.\d+)?\s*$/.test(text) ? `${text}s` : text);
}

export function boolean(text: string): boolean {
  if (/^\s*(true|yes|on|1|false|no|off|0)\s*$/i.test(text)) return /true|yes|on|1/i.test(text);
  throw new InvalidArgumentError('It must be true or false.');
}

export function positive(text: string): number {
  if (integer(text) > 0) return integer(text);
  throw new InvalidArgumentError('It must be 1 or more.');
}
