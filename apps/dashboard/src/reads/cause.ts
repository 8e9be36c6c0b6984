/** Tells which errors have the same cause, by leaving out of their messages whatever differs from one operation to the next. */

import { createHash } from 'node:crypto';
import { lastErrorOf, maskText, owesUndos, type Row } from '@operant/core';

const COMPARED = 1000;
const BLANK = '…';

/** Each match becomes `BLANK`. In doubt a part stays: two groups for one cause are a nuisance, but one group for two would retry the wrong work. */
const VARYING: readonly RegExp[] = [
  /[^\s<>"'(),;:]{1,100}@[\w.-]+\w/g,
  /\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}\b/gi,
  // A quoted value is often the cause itself, so it is left out only after a word that says that it names something.
  /(?<=(?:\b(?:user|customer|tenant|account|order|file|path|open|key|sku|name|email|address|for)|id)"?[ :=]{1,2})(?:"[^"\n]*"|'[^'\n]*')(?!\w)/gi,
  /\b(?:req|ch|pi|cus|sub|evt|txn|ord|usr|msg|acct|inv|job)_[A-Za-z0-9]{8,}\b/g,
  /(?<=\b(?:request|trace|correlation)[ _-]?id[ :=]{1,2})[\w-]+/gi,
  /(?<=\bKey \([^)]{1,100}\)=)\([^)]*\)/g,
];
const URL_PATH = /(?<=\b[a-z][a-z0-9+]{1,20}:\/\/[^\s/?#]{1,300}[/?#])\S*[^\s.,:;)]/gi;
/** The server that an error is about is part of its cause: the host of a URL, an address with a port, or what follows a network error's code. */
const SERVER =
  /((?<=:\/\/(?:[^\s/@]{1,200}@)?)[\w.[\]:-]*[\w\]](?![^\s/]*@)|(?<=\b(?:ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ECONNRESET|ETIMEDOUT|E(?:HOST|NET)UNREACH) )\S*[^\s,.)]|(?<![\w@.-])(?:(?:\d{1,3}\.){3}\d{1,3}:\d{2,5}|localhost:\d{2,5}|(?:[a-z\d-]{1,63}\.){1,8}(?:com|net|org|io|dev|app|co|uk|de|fr|eu|example|test|internal|local)(?::\d{2,5})?)(?![\w@-]))/gi;
/** A word with a digit in it, unless it is a status, an error's number or a name such as S3. */
const NUMBERED = /(?<![\w-])(?=[\w.:/-]{0,200}\d)\w(?:[\w.:/-]*\w)?/g;
const STATUS_BEFORE =
  /(?:status|code|\b(?:http|smtp|error|errno|er|sqlstate|responded(?: with)?|returned|answered|got))["' :=[]{1,4}$/i;
/** After these, only a number that can be an HTTP status is taken for one. */
const HTTP_STATUS_BEFORE = /(?:^|\b(?:with|failed|received|replied|response|upstream|was):? |[:(>→-] ?)$/i;
const NAME_BEFORE = /\b(?:reading|setting|relation|table|column|constraint|index|module) ["']$/i;
/** Such as S3, E11000 and ORA-00001. */
const KNOWN_NAME = /^(?:[A-Z]{1,5}\d|(?:E|P|TS|ORA-|ERR-?)\d{3,5})$/;
const STATUS_AFTER = /^ (?:[A-Z][a-z]+|[A-Z]{2})/;

/** `own` has texts that are known to be particular to the operation, such as its tenant. */
export function patternOf(message: string, own: readonly (string | undefined)[] = []): string {
  const pieces = maskText(message.slice(0, COMPARED)).replace(URL_PATH, BLANK).split(SERVER);
  return pieces
    .map((piece, index) => (index % 2 === 1 ? piece : withBlanks(piece, own)))
    .join('')
    .replace(/…(?:[\s,]*…)+/g, BLANK)
    .replace(/\s+/g, ' ')
    .trim();
}

function withBlanks(piece: string, own: readonly (string | undefined)[]): string {
  let text = VARYING.reduce((sofar, part) => sofar.replace(part, BLANK), piece);
  text = text.replace(/\w[\w.-]*\w/g, (word) => (!/^\d+$/.test(word) && own.includes(word) ? BLANK : word));
  const blankUnlessStatus = (word: string, at: number): string => {
    const [before, after] = [text.slice(Math.max(at - 20, 0), at), text.slice(at + word.length, at + word.length + 5)];
    const isStatus =
      (/^\d[\dA-Z]{0,5}$/.test(word) && STATUS_BEFORE.test(before)) ||
      (/^[45]\d\d$/.test(word) && (STATUS_AFTER.test(after) || HTTP_STATUS_BEFORE.test(before)));
    return isStatus || KNOWN_NAME.test(word) || NAME_BEFORE.test(before) ? word : BLANK;
  };
  return text.replace(NUMBERED, blankUnlessStatus);
}

/** The words that stand for the cause of an operation's last error. What lies behind a "fetch failed" is part of it. */
export function describeCause(row: Row): string {
  const { features, reason } = row;
  if (owesUndos(row) && reason) return patternOf(reason);
  const error = lastErrorOf(row);
  if (features?.cleanup?.error) return `Undo or onFailure: ${patternOf(features.cleanup.error)}`;
  if (!error) return 'No error was stored.';
  const behind = /^Caused by: (.*)$/m.exec(error.stack ?? '')?.[1];
  const message = patternOf(error.message, [features?.key, features?.group, features?.batch]) || 'No message';
  const name = ['Error', 'OperantError'].includes(error.name) ? '' : `${error.name}: `;
  const code = error.code && !message.includes(error.code) && error.name !== 'OperantError' ? ` [${error.code}]` : '';
  return `${name}${message}${code}${behind ? `, caused by ${patternOf(behind)}` : ''}`;
}

/** Short enough for a link. */
export function idOfCause(description: string): string {
  return createHash('sha256').update(description).digest('base64url').slice(0, 16);
}
