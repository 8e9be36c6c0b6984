const ZERO = '0'.charCodeAt(0);
const MINUS = '-'.charCodeAt(0);
const TAB = '\t'.charCodeAt(0);

/** Reads in turn the fields of a text, which has a tab after each. Splitting it would make a text of each number first. */
export class Fields {
  /** `at` is the index at which the next field begins. */
  constructor(
    private readonly record: string,
    public at = 0,
  ) {}

  /** `end` is the character after the field. */
  text(end = '\t'): string {
    const start = this.at;
    if (this.record.charCodeAt(start) === end.charCodeAt(0)) {
      this.at++;
      return '';
    }
    this.skip(end);
    return this.record.slice(start, this.at - 1);
  }

  skip(end = '\t'): void {
    this.at = this.record.indexOf(end, this.at) + 1;
  }

  /** Moves past these fields, if they are the next. */
  skipIfNext(fields: string): boolean {
    const isNext = this.record.startsWith(fields, this.at);
    if (isNext) this.at += fields.length;
    return isNext;
  }

  /** A whole number. */
  number(): number {
    const { record } = this;
    const isNegative = record.charCodeAt(this.at) === MINUS;
    let value = 0;
    let at = isNegative ? this.at + 1 : this.at;
    for (let code = record.charCodeAt(at); code >= ZERO; code = record.charCodeAt(++at))
      value = value * 10 + (code - ZERO);
    this.at = at + 1;
    return isNegative ? -value : value;
  }

  /** Null for an empty field. */
  timeSince(origin: number): number | null {
    if (this.record.charCodeAt(this.at) !== TAB) return origin + this.number();
    this.at++;
    return null;
  }

  json<T>(ifEmpty: T): T {
    const text = this.text();
    return text ? JSON.parse(text) : ifEmpty;
  }

  /** The last field, which may hold anything. */
  rest(): string {
    return this.record.slice(this.at);
  }
}
