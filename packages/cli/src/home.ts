import { createHash } from 'node:crypto';
import { chmodSync, mkdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type App, fault, OperantError } from '@operant/core';
import { createOperant, ShellCommand } from '@operant/operant';

/** It does not follow XDG_STATE_HOME, which a crontab would not see. */
function homeFolder(): string {
  const folder = join(homedir(), '.local', 'state', 'operant');
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw fault('INVALID_CONFIG', `Cannot create ${folder}`, error);
  }
  // Whoever can write here can run commands as this user.
  const { uid, mode } = statSync(folder);
  if (uid !== (process.getuid?.() ?? uid)) {
    throw new OperantError(
      'UNSAFE_STORE',
      `${folder} belongs to another user. Run this as that user, or with your own HOME.`,
    );
  }
  if (mode & 0o077) chmodSync(folder, 0o700);
  return folder;
}

/** The app when there is no config file. It names its store and transport, so that no variable can make it a shared one. */
export function homeApp(): App {
  const store = `sqlite:${join(homeFolder(), 'commands.db')}`;
  // A killed worker's command should not keep the next one waiting long.
  return createOperant({ store, transport: store, lease: '10s', operations: [ShellCommand] });
}

/** The log or the lock of the workers of one config file, or of those with none. */
export function workerFile(config: string | undefined, extension: 'log' | 'lock'): string {
  const suffix = config ? `-${createHash('sha256').update(config).digest('hex').slice(0, 12)}` : '';
  return join(homeFolder(), `worker${suffix}.${extension}`);
}
