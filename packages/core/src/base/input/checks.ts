import { invalid, OperantError, show } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import { isPlainObject } from '../values/codec.ts';

export function checkInteger(subject: string, value: unknown, min: number, max: number, hint = ''): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
  const range = max === Infinity ? `, ${min} or more` : ` from ${min} to ${max}`;
  throw invalid(subject, value, `must be a whole number${range}.${hint && ` ${hint}`}`);
}

/** Control characters and half surrogate pairs do not survive every store. */
const UNSTORABLE = /[\p{Cc}\p{Cs}]/u;

/** An id, class name or tag. */
export function checkName(subject: string, value: unknown): string {
  if (typeof value !== 'string' || value.trim() === '') {
    throw invalid(subject, value, 'must be a text that is not empty.');
  }
  if (value.length > LIMITS.nameLength) {
    const message = `${subject} has ${value.length} characters, but the limit is ${LIMITS.nameLength}.`;
    throw new OperantError('LIMIT_EXCEEDED', message);
  }
  if (UNSTORABLE.test(value))
    throw invalid(subject, value, 'must not hold control characters, or half of a surrogate pair.');
  return value;
}

/** A key or a group: any text. A number is taken as its digits, since ids often are numbers. */
export function checkText(subject: string, value: unknown): string {
  const text = Number.isSafeInteger(value) || typeof value === 'bigint' ? String(value) : value;
  if (typeof text !== 'string') throw invalid(subject, value, 'must be a text or a whole number.');
  if (text.length <= LIMITS.keyLength) return text;
  throw new OperantError(
    'LIMIT_EXCEEDED',
    `${subject} has ${text.length} characters, but the limit is ${LIMITS.keyLength}.`,
  );
}

/** Whether an operation could have this id. Looking up any other text finds nothing. */
export function isStorable(id: unknown): id is string {
  if (typeof id !== 'string')
    throw invalid(
      'id',
      id,
      id instanceof Promise ? 'must be a text. An await is missing.' : 'must be a text. Pass record.id.',
    );
  return !UNSTORABLE.test(id);
}

export function checkQueue(subject: string, value: unknown): string {
  const queue = checkName(subject, value);
  if (/[:,\s]/.test(queue)) throw invalid(subject, value, 'must not hold a colon, comma or space.');
  return queue;
}

export function checkTags(subject: string, value: unknown): string[] {
  if (!Array.isArray(value)) throw invalid(subject, value, "must be a list of texts, such as ['billing'].");
  if (value.length > LIMITS.tags) {
    const message = `${subject} has ${value.length} tags, but the limit is ${LIMITS.tags}.`;
    throw new OperantError('LIMIT_EXCEEDED', message);
  }
  return [...new Set(value.map((tag) => checkName(`A tag of ${subject}`, tag)))];
}

/** One of a few words, in any letter case. */
export function checkChoice<T extends string>(subject: string, value: unknown, choices: readonly T[]): T {
  const word = typeof value === 'string' ? value.trim().toLowerCase() : value;
  const choice = choices.find((candidate) => candidate === word);
  if (choice === undefined) throw invalid(subject, value, `must be one of ${choices.join(', ')}.`);
  return choice;
}

/** Refuses a misspelt option, which would otherwise be ignored in silence. */
export function checkKeys(subject: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    // The value is not shown: it may be a URL with a password.
    const given = Array.isArray(options)
      ? 'a list'
      : options === null || options === undefined
        ? options
        : `a ${typeof options}`;
    throw new OperantError(
      'INVALID_ARGUMENT',
      `${subject} takes an object of options, such as { ${known[0]}: … }, but was given ${given}.`,
    );
  }
  for (const key in options) {
    if (!known.includes(key)) {
      const message = `${subject} has no option ${show(key)}. Its options are ${known.join(', ')}.`;
      throw new OperantError('INVALID_ARGUMENT', message);
    }
  }
}

/** For a method that has no options, given what follows its own arguments. `{ dryRun: true }` must not be ignored in silence. */
export function checkNoOptions(subject: string, rest: readonly unknown[]): void {
  const [key] = rest.flatMap((argument) => (isPlainObject(argument) ? Object.keys(argument) : []));
  if (key !== undefined)
    throw new OperantError(
      'INVALID_ARGUMENT',
      `${subject} has no option ${show(key)} there. It takes no further argument.`,
    );
}
