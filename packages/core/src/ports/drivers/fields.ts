const TAB = '\t'.charCodeAt(0);
const LARGE = 16_384;
const ZERO = '0'.charCodeAt(0);

/**
 * Reads in turn the fields of a record that a store gives as one text, with a tab after each but the last.
 * Ids and encoded values hold no tab. Splitting it would make a text of each number first.
 */
export class Fields {
  #at = 0;

  constructor(private readonly record: string) {}

  text(): string {
    const start = this.#at;
    if (this.#skipEmpty()) return '';
    this.#at = this.record.indexOf('\t', start) + 1;
    return this.#slice(start, this.#at - 1);
  }

  /** A whole number. */
  number(): number {
    const { record } = this;
    const negative = record[this.#at] === '-';
    let value = 0;
    let at = negative ? this.#at + 1 : this.#at;
    for (let code = record.charCodeAt(at); code >= ZERO; code = record.charCodeAt(++at))
      value = value * 10 + (code - ZERO);
    this.#at = at + 1;
    return negative ? -value : value;
  }

  timeSince(origin: number): number | null {
    return this.#skipEmpty() ? null : origin + this.number();
  }

  json<T>(ifEmpty: T): T {
    return this.#skipEmpty() ? ifEmpty : JSON.parse(this.text());
  }

  /** The last field, which may hold anything. */
  rest(): string {
    return this.#slice(this.#at, this.record.length);
  }

  /** A slice keeps the whole text in memory, so an id that outlives its large record must be a copy. */
  #slice(start: number, end: number): string {
    const slice = this.record.slice(start, end);
    return this.record.length > LARGE && slice.length < LARGE ? Buffer.from(slice).toString() : slice;
  }

  #skipEmpty(): boolean {
    const isEmpty = this.record.charCodeAt(this.#at) === TAB;
    if (isEmpty) this.#at++;
    return isEmpty;
  }
}
