import type { OperationRecord } from '@operant/core';
import { SHELL_COMMAND, type ShellPayload } from '@operant/shell';
import { describeValue, shorten } from './output.ts';

function commandOf({ name, payload }: OperationRecord): string | undefined {
  if (name !== SHELL_COMMAND) return undefined;
  const { command = '', comment } = (payload ?? {}) as Partial<ShellPayload>;
  return `${[command].flat().join(' ')}${comment ? `  # ${comment}` : ''}`;
}

/** How a log line names an operation. All shell commands have one class, so they go by their command. */
export function titleOf(record: OperationRecord): string {
  const command = commandOf(record);
  return command === undefined ? record.name : `"${shorten(command)}"`;
}

/** What a table says of an operation besides its state: why it waits, how it failed, or what it is about. */
export function detailOf(record: OperationRecord): string {
  const { state, payload, errors, reason } = record;
  const trouble = reason ?? (state === 'finished' ? undefined : errors.at(-1)?.message);
  const command = commandOf(record);
  if (command !== undefined) return shorten(command) + (trouble ? `  (${shorten(trouble)})` : '');
  return shorten(trouble ?? (payload === undefined ? '' : describeValue(payload)));
}
