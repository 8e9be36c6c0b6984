import { openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';

/** What a process saw. `n` is the number of an operation, and `detail` has no space. */
export interface LogEntry {
  readonly kind: string;
  readonly n: number;
  readonly attempt: number;
  /** By the machine's monotonic clock. */
  readonly order: number;
  readonly time: number;
  readonly detail: string;
}

let log: number | undefined;

/** One synchronous write for each entry, so that a SIGKILL loses none. */
export function note(kind: string, n: number, attempt: number, detail: string | number = ''): void {
  log ??= openSync(join(process.env.CHAOS_LOGS as string, `${process.pid}.log`), 'a');
  writeSync(log, `${kind} ${n} ${attempt} ${process.hrtime.bigint() / 1000n} ${Date.now()} ${detail}\n`);
}

/** The entries of all processes, in order. */
export function readLogs(folder: string): LogEntry[] {
  const lines = readdirSync(folder).flatMap((file) =>
    readFileSync(join(folder, file), 'utf8').split('\n').slice(0, -1),
  );
  const entries = lines.map((line): LogEntry => {
    const [kind = '', n, attempt, order, time, detail = ''] = line.split(' ');
    return { kind, n: Number(n), attempt: Number(attempt), order: Number(order), time: Number(time), detail };
  });
  return entries.sort((a, b) => a.order - b.order);
}
