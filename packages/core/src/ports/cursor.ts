import { invalid } from '../base/errors.ts';
import type { Mark } from './store.ts';

/** Where a listing goes on from. */
export interface Cursor<Section extends string> {
  readonly section: Section;
  readonly mark: Mark;
}

export function formatCursor({ section, mark }: Cursor<string>): string {
  return Buffer.from(JSON.stringify([section, mark.at, mark.key])).toString('base64url');
}

export function parseCursor<Section extends string>(cursor: string, sections: readonly Section[]): Cursor<Section> {
  try {
    const [section, at, key] = JSON.parse(Buffer.from(cursor, 'base64url').toString());
    if (sections.includes(section) && Number.isSafeInteger(at) && typeof key === 'string')
      return { section, mark: { at, key } };
  } catch {
    // Refused below, like one that parses and is wrong.
  }
  throw invalid('cursor', cursor, 'must be the cursor of an earlier page.');
}
