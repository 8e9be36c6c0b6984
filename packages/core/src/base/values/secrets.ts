/** Finds secrets by the names that they usually stand under. */

export const MASK = '••••••';
const SECRET =
  'passw(?:or)?d|passphrase|pwd|secret|token|api[_-]?key|private[_-]?key|access[_-]?key|authorization|credential|cookie|session[_-]?id|card[_-]?number|cvv|cvc';
const SECRET_KEY = new RegExp(`${SECRET}|^(?:pass|pin|otp|ssn|auth|jwt)$`, 'i');
/** A text in either kind of quotes, which may be escaped within it. The end may have been cut off. */
const QUOTED = /"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?/.source;
const ASSIGNMENT = new RegExp(
  `((?:${SECRET})[\\w-]{0,30}(?:["'\\]]|%5D)?\\s{0,3}[:=]\\s{0,3})(?:${QUOTED}|(?:Bearer |Basic )?[^\\s&,;]+)`,
  'gi',
);

export function isSecret(key: unknown): boolean {
  return typeof key === 'string' && SECRET_KEY.test(key);
}

/** For the fields of a log line. It is narrower than `isSecret`, because a count of `tokens` or a `sessionId` is what a log is for. */
export function isCredential(key: string): boolean {
  return /(?:^|-)(?:authorization|auth|password|secret|cookie|api_?key|api-key|(?:access_?)?token)$/i.test(key);
}

/** Masks a URL's password, and what follows `password=` and the like. */
export function maskText(text: string): string {
  return text.replace(/(:\/\/[^\s:/@]{0,200}:)[^\s/@]{1,500}@/g, `$1${MASK}@`).replace(ASSIGNMENT, `$1${MASK}`);
}
