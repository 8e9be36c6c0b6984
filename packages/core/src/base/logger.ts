/** Takes fields and then a message, as pino does. `console` fits too. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export type LogLevel = keyof Logger;

/** `this.logger` in a class. Takes a message, fields or an error, or both in either order. */
export type OperationLogger = Record<LogLevel, (first: string | object, second?: unknown) => void>;
