import { Logger as NestLogger } from '@nestjs/common';
import { type Logger, loggable } from '@operant/core';
import { printable } from '@operant/operant/logger';

/** Nest's logger takes a text, so the fields follow the message as JSON. */
export function nestLogger(): Logger {
  const logger = new NestLogger('Operant');
  const at =
    (level: 'debug' | 'log' | 'warn' | 'error'): Logger['info'] =>
    (fields, message) =>
      logger[level](
        printable(Object.keys(fields).length > 0 ? `${message} ${JSON.stringify(loggable(fields))}` : message),
      );
  return { debug: at('debug'), info: at('log'), warn: at('warn'), error: at('error') };
}
