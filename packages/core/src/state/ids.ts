import { randomBytes } from 'node:crypto';

const DIGITS = '0123456789abcdefghjkmnpqrstvwxyz';
const PAIRS = [...DIGITS].flatMap((first) => [...DIGITS].map((second) => first + second));

export const ID_LENGTH = 22;
export const TOKEN_LENGTH = 12;

function randomDigits(length: number): string {
  return Array.from(randomBytes(length), (byte) => DIGITS[byte % DIGITS.length]).join('');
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

/** Marks one write. */
export function newToken(): string {
  return nextToken(false);
}

let idTime = 0;
const nextId = series(() => {
  const time = [...(idTime++).toString(32).padStart(9, '0')].map((digit) => DIGITS[Number.parseInt(digit, 32)]);
  return time.join('') + randomDigits(ID_LENGTH - 11);
});

/** Ids sort by time, and those of one process in the order in which they were made. */
export function newId(now: number): string {
  const later = now >= idTime;
  if (later) idTime = now;
  return nextId(later);
}
