import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const CLI = fileURLToPath(new URL('dist/cli.js', import.meta.resolve('operant/package.json')));
/** Compiled once, since each of the many processes would otherwise spend most of its start on that. */
const CONFIG = fileURLToPath(new URL(`../dist/config-${process.pid}.mjs`, import.meta.url));
buildSync({
  entryPoints: [fileURLToPath(new URL('operant.config.ts', import.meta.url))],
  outfile: CONFIG,
  bundle: true,
  external: ['operant'],
  platform: 'node',
  format: 'esm',
});
process.once('exit', () => rmSync(CONFIG));

/** An Operator or worker process. When it is killed it is started again, as a supervisor would. */
export class Member {
  /** Exits that no fault caused. */
  ownExits = 0;
  #child!: ChildProcess;
  #started!: Promise<unknown>;
  #retired = false;

  constructor(
    private readonly args: string[],
    private readonly env: Record<string, string>,
  ) {
    this.#spawn();
    process.once('exit', () => this.signal('SIGKILL'));
  }

  /** Resolves once the present process is at work. */
  get started(): Promise<unknown> {
    return this.#started;
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL');
    await once(this.#child, 'exit');
  }

  retire(): Promise<void> {
    this.#retired = true;
    return this.kill();
  }

  #spawn(): void {
    const child = spawn(process.execPath, [CLI, ...this.args, '--config', CONFIG], {
      env: { ...process.env, ...this.env },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    this.#child = child;
    this.#started = Promise.race([once(child.stdout, 'data'), once(child, 'exit')]);
    child.stdout.resume();
    child.once('exit', (_code, signal) => {
      if (signal !== 'SIGKILL') this.ownExits++;
      if (!this.#retired) this.#spawn();
    });
  }
}
