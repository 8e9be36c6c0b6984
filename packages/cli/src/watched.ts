/** The variable by which `start --watch` marks its child. It holds the dashboard's token, so that an open page outlives a restart. */
export const WATCHED = 'OPERANT_WATCHED';

/** Undefined unless this process is such a child. It is taken out of the environment, which shell commands inherit. */
export const watchedToken: string | undefined = process.env[WATCHED];
delete process.env[WATCHED];

/** Calls back when the watcher asks for a restart, or has died. */
export function onWatcherGone(stop: () => void): void {
  if (watchedToken === undefined) return;
  if (process.connected) process.once('disconnect', stop);
  else setImmediate(stop);
}
