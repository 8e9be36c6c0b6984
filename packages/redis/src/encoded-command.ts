import { Command } from 'ioredis';

/** What comes before an argument of each length: the end of the line before, and a line of its own. */
const HEADERS = Array.from({ length: 256 }, (_, length) => ['\r\n$', length, '\r\n'].join(''));
const LINE_END = Buffer.from('\r\n');

/** Arguments in Redis's protocol. */
export interface EncodedArguments {
  readonly count: number;
  readonly bytes: Buffer;
}

/** Most arguments are ASCII, whose length in bytes is their length. One look at the whole shows whether all of them are. */
export function encodeArguments(values: readonly (string | number)[]): EncodedArguments {
  const encode = (lengthOf: (text: string) => number): string => {
    let text = '';
    for (let i = 0; i < values.length; i++) {
      const value = `${values[i]}`;
      const length = lengthOf(value);
      text += (HEADERS[length] ?? `\r\n$${length}\r\n`) + value;
    }
    return text;
  };
  const ascii = encode(lengthInCharacters);
  const bytes = Buffer.from(ascii);
  return {
    count: values.length,
    bytes: bytes.length === ascii.length ? bytes : Buffer.from(encode(Buffer.byteLength)),
  };
}

function lengthInCharacters(text: string): number {
  return text.length;
}

/** A command with thousands of arguments, which ioredis would handle four times over. It is shown only the first, by which it routes. */
export class EncodedCommand extends Command {
  readonly #bytes: Buffer;

  constructor(name: string, first: string[], rest: EncodedArguments) {
    super(name, first, { replyEncoding: 'utf8' });
    let head = `*${1 + first.length + rest.count}\r\n$${name.length}\r\n${name}`;
    for (const word of first) head += `\r\n$${Buffer.byteLength(word)}\r\n${word}`;
    this.#bytes = Buffer.concat([Buffer.from(head), rest.bytes, LINE_END]);
  }

  override toWritable(): Buffer {
    return this.#bytes;
  }
}
