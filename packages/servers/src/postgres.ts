import { execFile, execFileSync } from 'node:child_process';
import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { locate } from '../../../scripts/programs.mjs';
import { freePort, type Launch, Server, scratchFolder } from './server.ts';

export const PASSWORD = 'p@ss/word';

/** PostgreSQL and PgBouncer refuse to run as root. */
function ownFolder(): { folder: string; user: Launch['user'] } {
  const folder = scratchFolder();
  if (process.getuid?.() !== 0) return { folder, user: undefined };
  const idOf = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']));
  const user = { uid: idOf('-u'), gid: idOf('-g') };
  chownSync(folder, user.uid, user.gid);
  return { folder, user };
}

const urlOf = (port: number): string =>
  `postgres://postgres:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/postgres`;

/** `settings` are `name=value`. */
export async function startPostgres(settings: readonly string[] = []): Promise<Server> {
  const port = await freePort();
  const { folder, user } = ownFolder();
  writeFileSync(join(folder, 'password'), PASSWORD, { mode: 0o644 });
  const init = [
    '-D',
    'data',
    '-U',
    'postgres',
    '--pwfile=password',
    '-A',
    'scram-sha-256',
    '-E',
    'UTF8',
    '--no-locale',
    '--no-sync',
  ];
  await promisify(execFile)(locate('initdb') as string, init, { ...user, cwd: folder });
  const all = [
    'listen_addresses=127.0.0.1',
    `port=${port}`,
    'unix_socket_directories=',
    'max_connections=300',
    ...settings,
  ];
  const args = ['-D', 'data', ...all.flatMap((setting) => ['-c', setting])];
  const launch = {
    program: locate('postgres') as string,
    args,
    user,
    ready: /ready to accept connections/,
    kill: 'SIGQUIT',
  } as const;
  return new Server(urlOf(port), port, folder, launch).start();
}

/** In transaction mode, in front of `postgres`. */
export async function startPgBouncer(postgres: Pick<Server, 'port'>): Promise<Server> {
  const port = await freePort();
  const { folder, user } = ownFolder();
  const settings = [
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = scram-sha-256',
    'auth_file = users',
    'pool_mode = transaction',
    'default_pool_size = 3',
  ];
  const config = ['[databases]', `postgres = host=127.0.0.1 port=${postgres.port}`, '[pgbouncer]', ...settings];
  writeFileSync(join(folder, 'users'), `"postgres" "${PASSWORD}"\n`, { mode: 0o644 });
  writeFileSync(join(folder, 'pgbouncer.ini'), `${config.join('\n')}\n`, { mode: 0o644 });
  const launch = { program: locate('pgbouncer') as string, args: ['pgbouncer.ini'], user, ready: /process up/ };
  return new Server(urlOf(port), port, folder, launch).start();
}
