import { Command } from 'ioredis';

/** Arguments in Redis's protocol. */
export interface EncodedArguments {
  readonly count: number;
  readonly text: string;
}

export function encodeArguments(values: readonly (string | number)[]): EncodedArguments {
  let text = '';
  for (const value of values) text += `$${Buffer.byteLength(`${value}`)}\r\n${value}\r\n`;
  return { count: values.length, text };
}

/** A command with thousands of arguments, which ioredis would handle four times over. It is shown only the first, by which it routes. */
export class EncodedCommand extends Command {
  readonly #text: string;

  constructor(name: string, first: string[], rest: EncodedArguments) {
    super(name, first, { replyEncoding: 'utf8' });
    this.#text = `*${1 + first.length + rest.count}\r\n${encodeArguments([name, ...first]).text}${rest.text}`;
  }

  override toWritable(): string {
    return this.#text;
  }
}
