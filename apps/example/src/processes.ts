import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const CLI = fileURLToPath(new URL('dist/cli.js', import.meta.resolve('operant/package.json')));

export function say(who: string, what: string): void {
  console.log(`${(performance.now() / 1000).toFixed(1).padStart(5)}s  ${who.padEnd(8)}  ${what}`);
}

/** Runs an `operant` command as a process of its own, and shows its log. Resolves once it has started. */
export async function startProcess(label: string, ...command: string[]): Promise<{ stop(): Promise<unknown> }> {
  const child = spawn(process.execPath, [CLI, ...command], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'close');
  process.once('exit', () => child.kill());
  await new Promise<void>((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => {
      const { msg } = JSON.parse(line) as { msg: string };
      say(label, msg);
      if (msg.includes('started')) resolve();
    });
    void exited.then(() => reject(new Error(`${label} exited before it had started.`)));
  });
  return {
    stop: () => {
      child.kill();
      return exited;
    },
  };
}
