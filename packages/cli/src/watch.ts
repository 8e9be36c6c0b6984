/** `operant start --watch`: this process only watches, and runs the same command without that flag as its child. */

import { type ChildProcess, fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { dirname, relative } from 'node:path';
import { watch } from 'chokidar';
import { debounce } from 'es-toolkit';
import { remark } from './output.ts';
import { onSignals } from './serving.ts';
import { WATCHED } from './watched.ts';

const SOURCE = /(?<!\.d)\.[cm]?[jt]sx?$|(?:^|[\\/])(?:tsconfig[\w.]*\.json|package\.json|\.env)$/;
const NO_SOURCES = /(?:^|[\\/])(?:node_modules|\.(?!env$)[^\\/]+)(?:[\\/]|$)/;
/** A save, or a change of branch, touches several files at once. */
const SETTLE_MS = 100;

export async function restartOnChanges(config: string): Promise<void> {
  const root = dirname(config);
  const args = process.argv.slice(2).filter((argument) => argument !== '--watch');
  const env = { ...process.env, [WATCHED]: randomBytes(24).toString('base64url') };
  let child: ChildProcess | undefined;
  let [isStopping, isRestartDue] = [false, false];

  const start = (): void => {
    isRestartDue = false;
    child = fork(process.argv[1] as string, args, { env }).on('exit', () => {
      child = undefined;
      if (isStopping) return;
      if (isRestartDue) start();
      else remark('It has stopped, and starts again when a source changes.');
    });
  };
  // The child stops in good order when the channel closes. A signal would kill it outright on Windows.
  const stopChild = (): void => void (child?.connected && child.disconnect());
  const restart = debounce((path: string) => {
    if (isStopping) return;
    remark(`${relative(root, path)} has changed. Restarting.`);
    isRestartDue = true;
    if (child) stopChild();
    else start();
  }, SETTLE_MS);

  const watcher = watch(root, {
    ignoreInitial: true,
    ignored: (path, stats) => NO_SOURCES.test(relative(root, path)) || (!!stats?.isFile() && !SOURCE.test(path)),
  });
  watcher.on('all', (_event, path) => SOURCE.test(path) && restart(path));
  watcher.on('error', (error) => remark(`Some changes may be missed: ${error}`));
  await new Promise<void>((resolve) => watcher.once('ready', resolve));
  start();
  await new Promise<void>((resolve) => onSignals(resolve));
  isStopping = true;
  const exited = child && once(child, 'exit');
  stopChild();
  await Promise.all([exited, watcher.close()]);
}
