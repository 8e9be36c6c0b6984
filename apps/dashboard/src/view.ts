import type { App, Inspector, Status } from '@operant/core';
import type { html } from 'hono/html';
import type { LocalTime } from './local-time.ts';
import type { Load, Reading } from './reads/shared-reads.ts';

export type Html = ReturnType<typeof html>;

/** What every request has to work with. */
export interface Context {
  readonly app: App;
  readonly inspector: Inspector;
  readonly query: URLSearchParams;
  readonly local: LocalTime;
}

/** What a page is drawn from. Reads with the same key are shared among all who are looking. */
export interface View extends Context {
  readonly readOnly: boolean;
  readonly status: Status;
  /** The store's time. */
  readonly now: number;
  /** For a read that takes about as long however much is stored. */
  read<T>(key: unknown, load: () => Promise<T>): Promise<T>;
  /** For a read that may take longer than a page should. It goes on in the background, and later refreshes show more. */
  readSlowly<T>(key: unknown, load: Load<T>): Promise<Reading<T>>;
}

export interface Page {
  readonly title: string;
  /** The tab that it belongs under. */
  readonly section: string;
  readonly body: Html;
  /** Default 200. */
  readonly status?: number;
}
