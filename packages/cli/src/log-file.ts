import { appendFileSync, renameSync, statSync } from 'node:fs';
import type { LogSink } from '@operant/operant/logger';

/** With the one before it, a log takes at most twice this. */
const MOST_BYTES = 2 * 1024 * 1024;

export const previousOf = (path: string): string => `${path}.1`;

/** Opens the file for each line, since another worker may have moved it aside. */
export function sinkToFile(path: string): LogSink {
  return (json) => {
    try {
      if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) + json.length > MOST_BYTES)
        renameSync(path, previousOf(path));
      appendFileSync(path, json, { mode: 0o600 });
    } catch {
      // A full disk must not stop the work.
    }
  };
}
