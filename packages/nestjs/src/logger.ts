import { Logger as NestLogger } from '@nestjs/common';
import { type Logger, loggable } from '@operant/core';
import { printable } from '@operant/operant/logger';

/** Nest's logger takes a text, so the fields follow the message as JSON. An error's stack goes below it, as Nest's own do. */
export function nestLogger(): Logger {
  const logger = new NestLogger('Operant');
  const textOf = (fields: object, message: string): string =>
    printable(Object.keys(fields).length > 0 ? `${message} ${JSON.stringify(loggable(fields))}` : message);
  const at =
    (level: 'debug' | 'log' | 'warn'): Logger['info'] =>
    (fields, message) =>
      logger[level](textOf(fields, message));
  const error: Logger['error'] = (fields, message) => {
    const { stack, ...thrown } = (fields as { error?: { stack?: unknown } }).error ?? {};
    if (typeof stack !== 'string') return logger.error(textOf(fields, message));
    logger.error(textOf({ ...fields, error: thrown }, message), stack.split('\n').map(printable).join('\n'));
  };
  return { debug: at('debug'), info: at('log'), warn: at('warn'), error };
}
