import { type App, type EventName, formatDuration, type LogLevel, type OperationRecord } from '@operant/core';
import { titleOf } from './describe.ts';
import { count, relative } from './output.ts';

/** Past this many in a second, successes are counted and not listed. Failures are always listed. */
const LINES_A_SECOND = 20;

const lastError = ({ errors }: OperationRecord): string => errors.at(-1)?.message ?? '';

const LINES: Partial<Record<EventName, [LogLevel, (record: OperationRecord) => string]>> = {
  queued: ['info', () => 'queued'],
  finished: [
    'info',
    ({ startedAt, finishedAt, reason }) =>
      `finished in ${formatDuration(Number(finishedAt) - Number(startedAt))}${reason ? `. ${reason}` : ''}`,
  ],
  postponed: ['info', (record) => `postponed, and is due ${relative(record.shouldRunAt)}`],
  cleanup: ['warn', ({ reason }) => `is not over yet. ${reason}`],
  canceled: ['info', ({ reason }) => `canceled${reason ? `: ${reason}` : ''}`],
  interrupted: ['warn', () => 'was interrupted, and will run again'],
  retrying: [
    'warn',
    (record) =>
      `will be tried again in ${formatDuration(Number(record.shouldRunAt) - Number(record.errors.at(-1)?.at))}: ${lastError(record)}`,
  ],
  failed: ['error', (record) => `failed: ${lastError(record)}${record.reason ? ` ${record.reason}` : ''}`],
};

/** Logs what this process does with operations. Returns a function that logs what is still being counted. */
export function logActivity(app: App, { successes }: { successes: boolean }): () => void {
  const unlisted = new Map<string, number>();
  let lines = 0;
  let timer: NodeJS.Timeout | undefined;
  const flush = (): void => {
    for (const [event, number] of unlisted)
      app.logger.info({ event, count: number }, `${count(number, 'more operation')} ${event}`);
    unlisted.clear();
    clearTimeout(timer);
    timer = undefined;
    lines = 0;
  };
  for (const [event, [level, describe]] of Object.entries(LINES)) {
    if (level === 'info' && !successes) continue;
    app.on(
      event as EventName,
      (record) => {
        timer ??= setTimeout(flush, 1000).unref();
        if (level === 'info' && ++lines > LINES_A_SECOND)
          return void unlisted.set(event, (unlisted.get(event) ?? 0) + 1);
        const trouble =
          event === 'retrying' || event === 'failed' ? { attempt: record.attempts, error: record.errors.at(-1) } : {};
        app.logger[level](
          { event, operation: record.name, id: record.id, ...trouble },
          `${titleOf(record)} ${describe(record)}`,
        );
      },
      { history: false },
    );
  }
  return flush;
}
