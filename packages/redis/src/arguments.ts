import { Command } from 'ioredis';

const [TAB, LF, CR, DOLLAR, MINUS, ZERO] = Buffer.from('\t\n\r$-0') as unknown as [
  number,
  number,
  number,
  number,
  number,
  number,
];
/** `$`, two digits and a line end: the header of most arguments. */
const USUAL_HEADER = 5;
/** Up to this length, copying by hand beats a call into Node. */
const SHORT_TEXT = 48;
/** Digits are worked out in parts that fit a small integer. */
const BILLION = 1_000_000_000;
const HEAD_ROOM = 360;
const SCRATCH_BYTES = 256 * 1024;

/** Commands are written in one synchronous go, so one buffer serves them all. */
let spare: Buffer | undefined;

/**
 * The arguments of a command, written straight into Redis's protocol. A batch has thousands. Making a text
 * of each, which ioredis then handles four times over, took close to half of a worker's time.
 */
export class Arguments {
  count = 0;
  #bytes: Buffer = spare ?? Buffer.allocUnsafeSlow(SCRATCH_BYTES);
  #length = 0;
  #start = 0;

  constructor() {
    spare = undefined;
  }

  static of(values: readonly (string | number)[]): Arguments {
    const args = new Arguments();
    for (const value of values) args.add(value);
    return args;
  }

  add(value: string | number): void {
    this.open();
    if (typeof value === 'string') this.text(value);
    else this.number(value);
    this.close();
  }

  /** Begins an argument that is written in parts. */
  open(): void {
    this.#reserve(USUAL_HEADER);
    this.#length += USUAL_HEADER;
    this.#start = this.#length;
  }

  text(text: string): this {
    this.#reserve(text.length * 3);
    const bytes = this.#bytes;
    let at = this.#length;
    let wide = text.length > SHORT_TEXT;
    for (let i = 0; !wide && i < text.length; i++) {
      const code = text.charCodeAt(i);
      bytes[at++] = code;
      wide = code > 127;
    }
    this.#length = wide ? this.#length + bytes.write(text, this.#length) : at;
    return this;
  }

  /** A whole number. */
  number(value: number): this {
    this.#reserve(20);
    if (value < 0) this.#bytes[this.#length++] = MINUS;
    const size = Math.abs(value);
    if (size < BILLION) return this.#digits(size | 0, 1);
    const billions = Math.floor(size / BILLION);
    return this.#digits(billions | 0, 1).#digits((size - billions * BILLION) | 0, 9);
  }

  /** A text, and the tab that ends a field. */
  field(text: string): this {
    if (text.length > 0) this.text(text);
    this.#reserve(1);
    this.#bytes[this.#length++] = TAB;
    return this;
  }

  /** A number or nothing, and the tab. */
  whole(value: number | null): this {
    return (value === null ? this : this.number(value)).field('');
  }

  #digits(value: number, least: number): this {
    let count = least;
    for (let bound = least === 1 ? 10 : BILLION; bound <= value; bound *= 10) count++;
    const bytes = this.#bytes;
    for (let at = this.#length + count - 1, rest = value; at >= this.#length; rest = (rest / 10) | 0)
      bytes[at--] = ZERO + (rest % 10);
    this.#length += count;
    return this;
  }

  close(): void {
    const size = this.#length - this.#start;
    const shift = size < 10 ? -1 : size < 100 ? 0 : `${size}`.length - 2;
    this.#reserve(32);
    const bytes = this.#bytes;
    if (size < 10) for (let at = this.#start; at < this.#length; at++) bytes[at - 1] = bytes[at] as number;
    else if (shift > 0) bytes.copyWithin(this.#start + shift, this.#start, this.#length);
    const end = this.#length + shift;
    this.#length = this.#start - USUAL_HEADER;
    bytes[this.#length++] = DOLLAR;
    this.#digits(size, 1);
    bytes[this.#length] = bytes[end] = CR;
    bytes[this.#length + 1] = bytes[end + 1] = LF;
    this.#length = end + 2;
    this.count++;
  }

  /** Ends the writing. The result makes commands that have these arguments after a head. */
  seal(): (head: CommandHead, replyEncoding?: 'utf8' | null) => Command {
    const { count } = this;
    const tail = Buffer.allocUnsafe(HEAD_ROOM + this.#length);
    this.#bytes.copy(tail, HEAD_ROOM, 0, this.#length);
    if (this.#bytes.length === SCRATCH_BYTES) spare = this.#bytes;
    let used = false;
    return (head, replyEncoding = 'utf8') => {
      const size = `*${1 + head.words.length + count}\r\n`;
      const start = HEAD_ROOM - head.bytes.length - size.length;
      if (used || start < 0) {
        const bytes = Buffer.concat([Buffer.from(size), head.bytes, tail.subarray(HEAD_ROOM)]);
        return new PreparedCommand(head, replyEncoding, bytes);
      }
      // The first command writes its head into the room before the arguments, which spares copying them again.
      used = true;
      for (let i = 0; i < size.length; i++) tail[start + i] = size.charCodeAt(i);
      tail.set(head.bytes, start + size.length);
      return new PreparedCommand(head, replyEncoding, tail.subarray(start));
    };
  }

  #reserve(bytes: number): void {
    if (this.#length + bytes <= this.#bytes.length) return;
    const larger = Buffer.allocUnsafeSlow(2 * (this.#length + bytes));
    this.#bytes.copy(larger, 0, 0, this.#length);
    this.#bytes = larger;
  }
}

/** The name of a command and its first arguments, among them its key. It is encoded once, and used for many calls. */
export class CommandHead {
  readonly bytes: Buffer;

  constructor(
    readonly name: string,
    readonly words: string[],
  ) {
    this.bytes = Buffer.from([name, ...words].map((word) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`).join(''));
  }
}

/** ioredis is shown only the head, by which it routes. */
class PreparedCommand extends Command {
  constructor(
    head: CommandHead,
    replyEncoding: 'utf8' | null,
    private readonly bytes: Buffer,
  ) {
    super(head.name, head.words, { replyEncoding });
  }

  override toWritable(): Buffer {
    return this.bytes;
  }
}
