import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { channel } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { Socket } from 'node:net';
import { hostname } from 'node:os';
import { hasCode, Operation, operation, within } from '@operant/core';
import { type Guard, killDescendants, MARK_VARIABLE, startGuard } from './descendants.ts';
import { SHELL_PAYLOAD, type ShellPayload } from './payload.ts';

export const SHELL_COMMAND = 'operant.shell';
/** A diagnostics channel that carries the output of commands as it comes. */
export const OUTPUT_CHANNEL = 'operant.shell.output';

/** Within the limit on progress even if every character must be escaped. */
const OUTPUT_KEPT = 2500;
const REPORT_MS = 250;
const KILL_GRACE_MS = 2000;
/** A child in the background can keep the pipes open for ever, so after the exit they get only this long. */
const DRAIN_MS = 200;

export interface OutputChunk {
  readonly stream: 'stdout' | 'stderr';
  readonly text: string;
}

/** The operation's progress while the command runs, and after it has ended in any way. */
export interface ShellReport {
  readonly host: string;
  readonly pid: number;
  readonly mark: string;
  readonly exitCode: number | null;
  /** The end of standard output and error, together. */
  readonly output: string;
}

/** Runs a command. An app runs these only if it lists this class in `operations`: whoever can write to its store then has a shell. */
export class ShellCommand extends Operation<ShellPayload> {
  run(): Promise<{ exitCode: 0; output: string }> {
    const mark = randomUUID();
    const guard = startGuard(mark);
    return this.#execute(mark, guard).finally(guard.dismiss);
  }

  async #execute(mark: string, guard: Guard): Promise<{ exitCode: 0; output: string }> {
    const { command, cwd } = this.payload;
    if (cwd !== undefined && !existsSync(cwd)) throw new Error(`The folder ${cwd} does not exist.`);
    const [program, ...args] = typeof command === 'string' ? ['/bin/sh', '-c', command] : command;
    const env = { ...process.env, ...(cwd === undefined ? {} : { PWD: cwd }), [MARK_VARIABLE]: mark };
    // A group of its own lets it be killed whole, and keeps the worker's Ctrl-C from it.
    const child = spawn(program as string, args, { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    if (child.pid) guard.watch(child.pid);
    await once(child, 'spawn').catch((error: NodeJS.ErrnoException) => {
      throw new Error(
        `Could not start ${program}: ${error.code === 'ENOENT' ? 'there is no such program' : error.code}.`,
      );
    });
    const pid = child.pid as number;
    const closed = once(child, 'close');

    let [output, reported] = ['', ''];
    for (const stream of ['stdout', 'stderr'] as const) {
      (child[stream] as Socket)
        .unref()
        .setEncoding('utf8')
        .on('data', (text: string) => {
          output = (output + text).slice(-OUTPUT_KEPT);
          channel(OUTPUT_CHANNEL).publish({ stream, text } satisfies OutputChunk);
        });
    }
    const report = (): void => {
      reported = output;
      void this.progress({ host: hostname(), pid, mark, exitCode: child.exitCode, output } satisfies ShellReport);
    };
    report();
    const reporter = setInterval(() => output !== reported && report(), REPORT_MS);

    if (!this.signal.aborted) await Promise.race([once(child, 'exit'), once(this.signal, 'abort')]);
    // At the end of a shutdown's grace there is no time left to ask nicely.
    if (this.signal.aborted)
      await killDescendants(pid, mark, hasCode(this.signal.reason, 'INTERRUPTED') ? 0 : KILL_GRACE_MS);
    await within(DRAIN_MS, closed);
    clearInterval(reporter);
    report();

    if (child.exitCode === 0) return { exitCode: 0, output };
    const ending = child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`;
    const message = `The command ${ending}.${output && `\n${output.trimEnd()}`}`;
    throw Object.assign(new Error(message), { code: child.signalCode ?? child.exitCode, stack: message });
  }
}

operation({
  name: SHELL_COMMAND,
  payload: SHELL_PAYLOAD,
  tries: 1,
  backoff: '3m',
  timeout: 'never',
  onInterrupt: 'fail',
})(ShellCommand);
