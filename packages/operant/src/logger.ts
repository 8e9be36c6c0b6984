import { styleText } from 'node:util';
import { checkChoice, type Logger, loggable } from '@operant/core';
import { pino } from 'pino';

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
const COLOURS = { debug: 'gray', info: 'green', warn: 'yellow', error: 'red' } as const;

/** Takes lines of JSON. */
export type LogSink = (json: string) => void;

/** Where the `operant` command wants the logs of the app that it is loading. That app may come from the other build. */
const SINK: unique symbol = Symbol.for('operant.log-sink');
const shared = globalThis as { [SINK]?: LogSink };

export function redirectLogs(sink: LogSink | undefined): void {
  shared[SINK] = sink;
}

/** Readable lines on a terminal, and JSON lines anywhere else. */
export function sinkTo(stream: NodeJS.WriteStream): LogSink {
  return (json) => void stream.write(stream.isTTY ? readable(JSON.parse(json), stream) : json);
}

interface Line {
  readonly level: keyof Logger;
  readonly time: string;
  readonly msg?: string;
  readonly [field: string]: unknown;
}

/** It writes to standard error, so that the program's own output stays clean. */
export function createLogger(): Logger {
  const write = shared[SINK] ?? sinkTo(process.stderr);
  return pino(
    {
      level: checkChoice('OPERANT_LOG_LEVEL', process.env.OPERANT_LOG_LEVEL || 'info', LEVELS),
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }), log: (fields) => loggable(fields) },
      // pino's own would copy all that an error carries.
      serializers: { err: (described: unknown) => described },
    },
    { write },
  );
}

/** Users' text must not move the cursor or recolour the terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    return character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

export function readable({ level, time, msg = '', pid: _, ...fields }: Line, stream: NodeJS.WriteStream): string {
  const paint = (colour: Parameters<typeof styleText>[0], text: string): string => styleText(colour, text, { stream });
  const stack = (fields.error as { stack?: unknown } | undefined)?.stack;
  const details = Object.entries(fields)
    .filter(([name]) => name !== 'error' || typeof stack !== 'string')
    .filter(([name, value]) => name === 'id' || !(typeof value === 'string' && msg.includes(value)))
    .map(([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`);
  const isWorthShowing = (line: string): boolean =>
    !msg.includes(line.replace(/^\w*Error: /, '')) && !/operant\/dist\/|\(?node:/.test(line);
  const trace = typeof stack === 'string' ? stack.split('\n').filter(isWorthShowing) : [];
  const at = new Date(time);
  const clock = at.toDateString() === new Date().toDateString() ? at.toLocaleTimeString('sv') : at.toLocaleString('sv');
  const rest = details.length > 0 ? ` ${paint('gray', printable(details.join(' ')))}` : '';
  return `${paint('gray', clock)} ${paint(COLOURS[level] ?? 'green', String(level).padEnd(5))} ${printable(String(msg))}${rest}\n${trace.map((line) => `${paint('gray', `    ${printable(line)}`)}\n`).join('')}`;
}
