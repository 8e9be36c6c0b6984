export { isAlive } from './descendants.ts';
export type { ShellPayload } from './payload.ts';
export { OUTPUT_CHANNEL, type OutputChunk, SHELL_COMMAND, ShellCommand, type ShellReport } from './shell-command.ts';
