import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, Server, scratchFolder } from './server.ts';

/** Settings with which Redis keeps every write that it acknowledged, through a SIGKILL. */
export const DURABLE = ['appendonly yes', 'appendfsync always'];

/** `settings` are lines of redis.conf. PORT in one stands for the port. */
export async function startRedis(settings: readonly string[] = [], ...flags: string[]): Promise<Server> {
  const [port, folder] = [await freePort(), scratchFolder()];
  const lines = ['port PORT', 'bind 127.0.0.1', ...(flags.includes('--sentinel') ? [] : ['save ""']), ...settings];
  const file = join(folder, 'redis.conf');
  writeFileSync(file, lines.join('\n').replaceAll('PORT', String(port)));
  const launch = { program: 'redis-server', args: [file, ...flags], ready: /ready to accept connections|\+monitor/i };
  return new Server(`redis://127.0.0.1:${port}`, port, folder, launch).start();
}
