import { inspect } from 'node:util';
import { LIMITS } from '../limits.ts';
import { isSecret, MASK, maskText, maskUrls } from './secrets.ts';
import { isError, summarize } from './summary.ts';
import { clip, clipTogether } from './text.ts';

/** What is kept of a thrown value. */
export interface Thrown {
  readonly name: string;
  readonly message: string;
  readonly code?: string;
  /** Followed by its causes and, for an AggregateError, by its members. */
  readonly stack?: string;
}

/** A stack lists no more causes and members than can each have this many characters. */
const LEAST_SHARE = 200;
const LEAST_LISTED = 4;

/** `room` bounds the message, and the stack. Never throws, whatever getters or proxies the value has. */
export function describeThrown(value: unknown, room: number = LIMITS.textLength): Thrown {
  try {
    if (!isError(value)) return { name: 'Error', message: maskedClip(textOf(value), room) };
    // Node reports a refused connection as an AggregateError with no message of its own.
    const [first] = value.message === '' ? membersOf(value) : [];
    const code = codeOf(value);
    return {
      name: clip(String(value.name), LIMITS.nameLength),
      message: maskedClip(String(isError(first) ? first.message : value.message), room),
      ...(code === undefined ? {} : { code }),
      stack: clipTogether(
        withCauses(value, Math.max(room / LEAST_SHARE, LEAST_LISTED)).map((text) => maskedClip(text)),
        room,
      ),
    };
  } catch {
    return { name: 'Error', message: 'A value that cannot be read was thrown.' };
  }
}

/** An error with the name, message, code and stack that were kept. */
export function errorFrom(thrown: Thrown | undefined): Error {
  return Object.assign(new Error(thrown?.message), thrown);
}

/** What a search for an error looks through: all that says what went wrong, and not the frames of its stack. */
export function searchableText({ name, code, message, stack = '' }: Thrown): string {
  const causes = stack.match(/^(?:Caused by|Error \d+ of \d+): .*$/gm) ?? [];
  return [`${name === 'Error' ? '' : `${name}: `}${message}${code ? ` [${code}]` : ''}`, ...causes].join('\n');
}

/** Masking can lengthen a text, so it is cut again afterwards. */
export function maskedClip(text: string, most: number = LIMITS.textLength): string {
  return clip(maskUrls(clip(text, most)), most);
}

function codeOf(error: Error): string | undefined {
  const { code } = error as { code?: unknown };
  return typeof code === 'string' || typeof code === 'number' ? clip(String(code), LIMITS.nameLength) : undefined;
}

/** Other errors have a list of this name too, which holds the input that a validator refused. */
function membersOf(error: Error): readonly unknown[] {
  const { errors } = error as { errors?: unknown };
  if (!Array.isArray(errors)) return [];
  return error instanceof AggregateError || error.name === 'AggregateError' || isError(errors[0]) ? errors : [];
}

/** The error's stack, and then a text for each thing that lies behind it. */
function withCauses(error: Error, most: number): string[] {
  const texts: string[] = [];
  const seen = new Set<unknown>();
  const add = (label: string, value: unknown): void => {
    if (seen.has(value)) return;
    if (!isError(value)) return void texts.push(label + textOf(value));
    seen.add(value);
    const code = label && codeOf(value);
    texts.push(`${label}${code ? `[${code}] ` : ''}${stackOf(value)}`);
    // A SuppressedError, which `using` throws, has its two errors under names of its own.
    const { cause, error: last, suppressed } = value as Error & { error?: unknown; suppressed?: unknown };
    for (const inner of value.name === 'SuppressedError' ? [last, suppressed] : [cause]) {
      if (inner !== undefined && inner !== null && texts.length < most) add('Caused by: ', inner);
    }
    const members = membersOf(value);
    for (const [index, member] of members.entries()) {
      if (texts.length >= most) return void texts.push(`and ${members.length - index} more`);
      add(`Error ${index + 1} of ${members.length}: `, member);
    }
  };
  try {
    add('', error);
  } catch {
    texts.push('Caused by something that cannot be read.');
  }
  return texts;
}

/** A stack is written when its error is made, so it lacks a message that was set later. */
function stackOf({ name, message, stack }: Error): string {
  const headline = clip(`${name}: ${message}`);
  if (typeof stack !== 'string') return headline;
  return stack.includes(String(message)) ? clip(stack) : `${headline}\n${clip(stack)}`;
}

/**
 * For a thrown value or a cause that is not an error. It is often a response, whose request has a token, so secrets
 * are masked and instances within it are only named.
 */
function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value !== 'object' || value === null) return inspect(value);
  if (isInstance(value)) return maskText(clip(inspect(value, { depth: 0, breakLength: Infinity })));
  const conceal = (key: string, member: unknown): string | undefined => {
    if (isSecret(key)) return MASK;
    if (typeof member === 'string') return key === 'message' ? member : maskText(clip(member));
    return isInstance(member) && !isError(member) ? inspect(member, { depth: -1 }) : undefined;
  };
  const onError = (error: Error): string => clip(`${error.name}: ${error.message}`);
  return inspect(summarize(value, { room: LIMITS.textLength, onError, conceal }), {
    depth: null,
    breakLength: Infinity,
    compact: true,
  });
}

function isInstance(value: unknown): boolean {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype !== null && Object.getPrototypeOf(prototype) !== null;
}
