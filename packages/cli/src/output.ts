import { inspect, styleText } from 'node:util';
import { formatDuration, type State, toJson } from '@operant/core';
import { printable } from '@operant/operant/logger';

export type Style = Parameters<typeof styleText>[0];

/** A text, or a text with a style. Every text is made safe for the terminal when it is printed. */
export type Cell = string | number | readonly [text: string, style: Style];

const STATE_STYLES: Record<State, Style> = {
  scheduled: 'blue',
  queued: 'cyan',
  running: 'yellow',
  finished: 'green',
  failed: 'red',
  canceled: 'gray',
  waiting: 'magenta',
  held: 'magenta',
};

export function stateCell(state: State): Cell {
  return [state, STATE_STYLES[state]];
}

export function print(line: string = ''): void {
  process.stdout.write(`${printable(line)}\n`);
}

/** For people. It stays out of what a script reads. */
export function remark(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

/** Columns as wide as their contents. The last is not padded, so it may be long. */
export function printTable(rows: readonly (readonly Cell[])[], header?: readonly string[]): void {
  const all = [...(header ? [header.map((title): Cell => [title, 'bold'])] : []), ...rows];
  const texts = all.map((row) => row.map((cell) => printable(typeof cell === 'object' ? cell[0] : String(cell))));
  const widths = texts.reduce<number[]>(
    (most, row) => row.map((text, column) => Math.max(text.length, most[column] ?? 0)),
    [],
  );
  for (const [index, row] of all.entries()) {
    const cells = row.map((cell, column) => {
      const text = (texts[index]?.[column] ?? '').padEnd(column < row.length - 1 ? (widths[column] ?? 0) : 0);
      return typeof cell === 'object' ? styleText(cell[1], text, { stream: process.stdout }) : text;
    });
    process.stdout.write(`${cells.join('  ').trimEnd()}\n`);
  }
}

export function printJson(value: unknown): void {
  const text = toJson(value, process.stdout.isTTY ? 2 : undefined);
  process.stdout.write(`${text.replace(/[\u007f-\u009f]/g, printable)}\n`);
}

export function describeValue(value: unknown): string {
  return inspect(value, { depth: 6, breakLength: Infinity, compact: true, maxStringLength: 2000 });
}

export function shorten(text: string, length: number = 70): string {
  const line = text.split('\n', 1)[0] ?? '';
  return line.length > length ? `${line.slice(0, length - 1)}…` : line;
}

export function relative(time: Date, now: Date = new Date()): string {
  const ahead = time.getTime() - now.getTime();
  if (Math.abs(ahead) < 1000) return 'now';
  return ahead > 0 ? `in ${formatDuration(ahead)}` : `${formatDuration(-ahead)} ago`;
}

export function count(number: number, noun: string, plural = `${noun}s`): string {
  return `${number.toLocaleString('en')} ${number === 1 ? noun : plural}`;
}
