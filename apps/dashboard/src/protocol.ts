/** What the server and the page's script agree on. */

/** The reader's time zone. The cookie is for the first drawing of a page, and the header for the script's requests. */
export const ZONE_COOKIE = 'operant_zone';
export const ZONE_HEADER = 'operant-zone';

/** On a request for only the content of a page. With `shared`, figures that another tab has just read will do. */
export const REFRESH_HEADER = 'operant-refresh';
export type Refresh = 'shared' | 'fresh';

/** On every page that the dashboard itself has drawn. Its value changes with the script and the styles. */
export const VERSION_HEADER = 'operant-version';

export const REFRESH_MS = 2000;

/** The answer to an action. */
export interface Outcome {
  readonly message?: string;
  /** Set if nothing was done. */
  readonly isRefusal?: boolean;
  /** The input beside which the message belongs. */
  readonly field?: string;
  readonly goTo?: string;
}
