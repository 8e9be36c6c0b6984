import type { StandardSchemaV1 } from '@standard-schema/spec';

export interface ShellPayload {
  /** A line for `/bin/sh`, or a program and its arguments, which no shell sees. */
  command: string | string[];
  /** Default: the worker's working folder. */
  cwd?: string;
  comment?: string;
}

const isText = (value: unknown): value is string => typeof value === 'string' && !value.includes('\0');

function validate(input: unknown): StandardSchemaV1.Result<ShellPayload> {
  const { command, cwd, comment } = (input ?? {}) as Record<string, unknown>;
  const words: unknown[] = [command].flat();
  const issues = [
    !(words.every(isText) && words[0]?.trim()) && {
      path: ['command'],
      message: 'must be a text, or a list of texts, that is not empty',
    },
    cwd !== undefined && !isText(cwd) && { path: ['cwd'], message: 'must be a text' },
    comment !== undefined && !isText(comment) && { path: ['comment'], message: 'must be a text' },
  ].filter((issue) => issue !== false);
  return issues.length > 0 ? { issues } : { value: { command, cwd, comment } as ShellPayload };
}

export const SHELL_PAYLOAD: StandardSchemaV1<ShellPayload> = {
  '~standard': { version: 1, vendor: 'operant', validate },
};
