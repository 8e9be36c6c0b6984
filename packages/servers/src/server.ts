import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const START_MS = 60_000;
const running = new Set<Server>();

// Whatever ends this process, short of SIGKILL, leaves no server behind.
process.once('exit', () => {
  for (const server of running) server.abandon();
});

/** Ports below the ephemeral range, so that no outgoing connection takes one while its server restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const probe = createServer().listen(10_000 + Math.floor(Math.random() * 22_000), '127.0.0.1');
    const listening = await once(probe, 'listening').then(
      () => true,
      () => false,
    );
    if (!listening) continue;
    const { port } = probe.address() as AddressInfo;
    await once(probe.close(), 'close');
    return port;
  }
}

export interface Launch {
  readonly program: string;
  readonly args: readonly string[];
  /** What it prints when it takes connections. */
  readonly ready: RegExp;
  /** The signal that ends it at once, with all its children. */
  readonly kill?: NodeJS.Signals;
  readonly user?: { uid: number; gid: number };
}

export function scratchFolder(): string {
  return mkdtempSync(join(tmpdir(), 'operant-test-'));
}

/** A server process on a loopback port, with a folder of its own. */
export class Server {
  #process: ChildProcess | undefined;

  constructor(
    readonly url: string,
    readonly port: number,
    readonly folder: string,
    private readonly launch: Launch,
  ) {}

  async start(env: Record<string, string> = {}): Promise<this> {
    const { program, args, ready, user } = this.launch;
    const child = spawn(program, args, {
      ...user,
      cwd: this.folder,
      env: { ...process.env, LC_ALL: 'C', ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.#process = child;
    running.add(this);
    let output = '';
    await new Promise<void>((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`${program} did not start:\n${output}`)), START_MS).unref();
      const read = (chunk: Buffer): void => {
        output = (output + chunk).slice(-10_000);
        if (!ready.test(output)) return;
        clearTimeout(timer);
        resolve();
      };
      child.stdout.on('data', read);
      child.stderr.on('data', read);
      child.once('error', reject).once('exit', () => reject(new Error(`${program} exited:\n${output}`)));
    });
    return this;
  }

  signal(signal: NodeJS.Signals): void {
    this.#process?.kill(signal);
  }

  /** Ends it as a crash would. It can be started again on the same port and data. */
  async kill(): Promise<void> {
    const child = this.#process;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    child.kill(this.launch.kill ?? 'SIGKILL');
    await once(child, 'exit');
  }

  async remove(): Promise<void> {
    await this.kill();
    this.abandon();
  }

  abandon(): void {
    this.signal(this.launch.kill ?? 'SIGKILL');
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    running.delete(this);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.remove();
  }
}
