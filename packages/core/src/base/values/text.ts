import { LIMITS } from '../limits.ts';

const CUT = '… (cut)';

/** Cuts a text to at most `most` characters, and replaces what PostgreSQL and UTF-8 cannot hold. */
export function clip(text: string, most: number = LIMITS.textLength): string {
  const cut = text.length > most ? text.slice(0, Math.max(most - CUT.length, 0)) + CUT : text;
  return cut.replace(/[\0\p{Cs}]/gu, '\uFFFD');
}

/** Joins texts as lines, within `most` characters. Short texts stay whole, and the long ones share the rest equally. */
export function clipTogether(texts: readonly string[], most: number): string {
  const lengths = texts.map(({ length }) => length).sort((a, b) => a - b);
  let left = most - texts.length;
  let longest = Infinity;
  for (const [index, length] of lengths.entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) longest = Math.min(longest, share);
    left -= Math.min(length, share);
  }
  return texts.map((text) => clip(text, longest)).join('\n');
}
