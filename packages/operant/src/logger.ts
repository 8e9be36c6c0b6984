import { styleText } from 'node:util';
import { checkChoice, type Logger } from '@operant/core';
import { pino } from 'pino';

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
const COLOURS = { debug: 'gray', info: 'green', warn: 'yellow', error: 'red' } as const;

/** A command that keeps running sets this to `stdout`. Otherwise the program's own output stays clean. */
export const LOG_STREAM_VARIABLE = 'OPERANT_LOG_STREAM';

interface Line {
  readonly level: keyof Logger;
  readonly time: string;
  readonly msg?: string;
  readonly [field: string]: unknown;
}

/** Readable lines on a terminal, and JSON lines anywhere else. */
export function createLogger(): Logger {
  const stream = process.env[LOG_STREAM_VARIABLE] === 'stdout' ? process.stdout : process.stderr;
  const write = (json: string): void => void stream.write(stream.isTTY ? readable(JSON.parse(json), stream) : json);
  return pino(
    {
      level: checkChoice('OPERANT_LOG_LEVEL', process.env.OPERANT_LOG_LEVEL || 'info', LEVELS),
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write },
  );
}

/** Users' text must not move the cursor or recolour the terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    return character === '\n' ? '\\n' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

function readable({ level, time, msg = '', pid: _, ...fields }: Line, stream: NodeJS.WriteStream): string {
  const paint = (colour: Parameters<typeof styleText>[0], text: string): string => styleText(colour, text, { stream });
  const details = Object.entries(fields)
    .filter(([, value]) => !(typeof value === 'string' && msg.includes(value)))
    .map(([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`);
  const clock = new Date(time).toLocaleTimeString('en-GB');
  const rest = details.length > 0 ? ` ${paint('gray', printable(details.join(' ')))}` : '';
  return `${paint('gray', clock)} ${paint(COLOURS[level] ?? 'green', String(level).padEnd(5))} ${printable(String(msg))}${rest}\n`;
}
