/** Finds secrets by the names that they usually stand under. */

export const MASK = '••••••';
const SECRET =
  'passw(?:or)?d|passphrase|pwd|secret|token|api[_-]?key|private[_-]?key|access[_-]?key|authorization|credential|cookie|session[_-]?id|card[_-]?number|cvv|cvc';
const SECRET_KEY = new RegExp(`${SECRET}|^(?:pass|pin|otp|ssn|auth|jwt)$`, 'i');
/** These tell of a secret and hold none, as `tokenCount`, `passwordChangedAt` and `maxTokens` do. */
const ABOUT_A_SECRET =
  /[_-](?:count|length|type|at|ttl|limit|expiry|enabled|required)$|[a-z](?:Count|Length|Type|At|Ttl|TTL|Limit|Expiry|Enabled|Required)$|^(?:max|min|num|total|input|output|prompt|completion|cached)_?[Tt]okens$|^(?:tokenizer|secretary|tokens_?[Uu]sed)$/;
/** What a message says of a secret, as in "Invalid token: expired" and "Unexpected token: }". */
const REMARK =
  /^(?:(?:expired|invalid|missing|revoked|required|malformed|rejected|denied|failed|incorrect|unknown|empty|undefined|null|not|no|too|must|is|has|was|the|cannot|signature)[.:)]?|[^\w\s]{1,2})$/i;
/** A text in either kind of quotes, which may be escaped within it. The end may have been cut off. */
const QUOTED = /"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?/.source;
const ASSIGNMENT = new RegExp(
  `((?:(?<![\\w-])[a-z]{1,10}_?)?(?:${SECRET}|pass(?![a-z]))[\\w-]{0,30})((?:["'\\]]|%5D)?\\s{0,3}[:=]\\s{0,3})(${QUOTED}|(?:Bearer |Basic |JWT |Token )?[^\\s&,;]+)`,
  'gi',
);

/** The end of a name whose words are joined by underscores, in the singular or the plural. */
const CREDENTIAL = new RegExp(
  `(?:${[
    'passw(?:or)?d(?:_?(?:hash|confirmation))?|passphrase|secret|credential|authorization|cookie|raw_?header',
    '(?:api|auth|private|access|secret|subscription|signing|encryption|master|licen[cs]e)_?key',
    '(?<!(?:page|next|continuation|sync)_?)token',
    'card_?(?:number|num|no)',
    '(?:^|_)(?:auth|bearer|pass|passcode|pw|pwd|jwt|pin|otp|cvv|cvc|ssn)',
  ].join('|')})(s?)[\\d_]*$`,
);
/** In a URL's query these names are credentials too. Elsewhere they are ordinary words. */
const SIGNED_QUERY = /([?&](?:key|auth|jwt|sig|[\w-]{0,20}signature)=)[^\s&#"']+/gi;
/** A URL, or the query of a path. The file URLs of which stack traces are full hold no secret. */
const URL_IN_TEXT = /(?:(?:https?)?(?<!file):\/\/|\?(?=[\w%.[\]-]{1,100}=))[^\s"'<>]*[^\s"'<>),.;]/g;
/** A password after a user's name, or a token that stands alone before the host. A port before a query is neither. */
const USER_INFO = /(:\/\/[^\s:/@]{0,200}:)(?!\d+[?#])[^\s/@]{1,500}@|(https?:\/\/)[^\s:/@?#]{1,500}@/g;

export function isSecret(key: unknown): boolean {
  return (
    typeof key === 'string' &&
    (SECRET_KEY.test(key) || isCredential(key, '')) &&
    !ABOUT_A_SECRET.test(key === key.toUpperCase() ? key.toLowerCase() : key)
  );
}

/** For the fields of a log line. It is narrower than `isSecret`, because a count of `tokens` or a `sessionId` is what a log is for. */
export function isCredential(key: string, value: unknown): boolean {
  if (value === null || value === undefined || typeof value === 'boolean') return false;
  const words = key.slice(-60).replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|\W/g, '_');
  const [isNamed, plural] = CREDENTIAL.exec(words.toLowerCase()) ?? [];
  return !!isNamed && !(plural && typeof value === 'number');
}

/** Masks a URL's password, and what follows `password=` and the like. */
export function maskText(text: string): string {
  return text.replace(USER_INFO, `$1$2${MASK}@`).replace(ASSIGNMENT, maskAssignment).replace(SIGNED_QUERY, `$1${MASK}`);
}

function maskAssignment(whole: string, name: string, sign: string, value: string): string {
  if (isSecret(name) && !(sign === ': ' && REMARK.test(value))) return name + sign + MASK;
  // What is left as it is may hold an assignment of its own.
  return value.search(ASSIGNMENT) < 0 ? whole : name + sign + MASK;
}

/** For a message, which often quotes a URL. Its other words stay, since "Unexpected token: }" holds no secret. */
export function maskUrls(text: string): string {
  return text.replace(URL_IN_TEXT, maskText);
}

/** What an HTTP client keeps of a request. Any header, parameter or part of the path in it may be a credential. */
export function isHttpRequest(value: unknown): value is { method: unknown; headers: unknown } {
  return typeof value === 'object' && value !== null && 'method' in value && 'headers' in value && 'url' in value;
}

/** Whether it is one of the names that are credentials only in a query. */
export function isSignedParameter(name: string): boolean {
  return `?${name}=x`.search(SIGNED_QUERY) === 0;
}
