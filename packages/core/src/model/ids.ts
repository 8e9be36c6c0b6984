import { randomBytes } from 'node:crypto';

const DIGITS = '0123456789abcdefghjkmnpqrstvwxyz';
const PAIRS = [...DIGITS].flatMap((first) => [...DIGITS].map((second) => first + second));

export const ID_LENGTH = 22;
/** An id begins with this many characters of time. */
export const TIME_LENGTH = 9;
export const TOKEN_LENGTH = 12;

const DIGIT_CODES = Buffer.from(DIGITS);
const RANDOM_AT_ONCE = 8192;
let randomText = '';
let randomAt = 0;

function randomDigits(length: number): string {
  if (randomAt + length > randomText.length) {
    const bytes = randomBytes(RANDOM_AT_ONCE);
    for (let i = 0; i < RANDOM_AT_ONCE; i++) bytes[i] = DIGIT_CODES[(bytes[i] as number) & 31] as number;
    [randomText, randomAt] = [bytes.toString('latin1'), 0];
  }
  randomAt += length;
  return randomText.slice(randomAt - length, randomAt);
}

/** Makes unique texts cheaply: a fresh prefix serves for as many as two more digits can count. */
function series(prefixOf: () => string): (restart: boolean) => string {
  let prefix = '';
  let count = PAIRS.length;
  return (restart) => {
    if (restart || count === PAIRS.length) {
      prefix = prefixOf();
      count = 0;
    }
    return prefix + PAIRS[count++];
  };
}

const nextToken = series(() => randomDigits(TOKEN_LENGTH - 2));

/** A fresh token for one write. A conditional write names the token that it expects to find. */
export function newToken(): string {
  return nextToken(false);
}

let idTime = 0;
const nextTimeAndCount = series(() => timeDigits(idTime++));

function timeDigits(time: number): string {
  return [...time.toString(32).padStart(TIME_LENGTH, '0')].map((digit) => DIGITS[Number.parseInt(digit, 32)]).join('');
}

/** The first characters of an id, as they are one millisecond later. */
export function timeAfter(id: string): string {
  return timeDigits([...id.slice(0, TIME_LENGTH)].reduce((time, digit) => time * 32 + DIGITS.indexOf(digit), 0) + 1);
}

/** Ids sort by time, and those of one process in the order in which they were made. Each ends in 55 random bits of its own. */
export function newId(now: number): string {
  const later = now >= idTime;
  if (later) idTime = now;
  return nextTimeAndCount(later) + randomDigits(ID_LENGTH - 11);
}

/** The ids of a series have this many of their first characters in common. */
export const SERIES_LENGTH = ID_LENGTH - 4;

/** The id with this index in the series that a fresh id stands for. A series has a million ids, which sort by index. */
export function idInSeries(series: string, index: number): string {
  return series.slice(0, SERIES_LENGTH) + PAIRS[Math.floor(index / PAIRS.length)] + PAIRS[index % PAIRS.length];
}

/**
 * The token of a row whose write has not been sent yet. The store gives all such rows of a batch one fresh token, so that
 * they can be written as a set. A batch writes no row twice, so the token still tells each write of a row from all others.
 */
export const UNSENT = '';
