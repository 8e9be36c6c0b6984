import { within } from '@operant/core';
import { html } from 'hono/html';
import type { Html } from './html.ts';

const PATIENCE_MS = 120;
const USABLE_MS = 30_000;

/**
 * A chart over a million rows can take PostgreSQL longer than a page should. The page then shows the one before,
 * or a note, and its next refresh has the new one. Only one read of each is under way, however many are looking.
 */
export class SlowParts {
  readonly #drawing = new Map<string, Promise<Html>>();
  readonly #latest = new Map<string, { drawn: Html; at: number }>();

  async show(title: string, draw: () => Promise<Html>): Promise<Html> {
    const remember = (drawn: Html): Html => {
      this.#latest.set(title, { drawn, at: performance.now() });
      return drawn;
    };
    const drawing =
      this.#drawing.get(title) ??
      draw()
        .then(remember)
        .finally(() => this.#drawing.delete(title));
    this.#drawing.set(title, drawing);
    if (await within(PATIENCE_MS, drawing)) return drawing;
    const latest = this.#latest.get(title);
    if (latest && performance.now() - latest.at < USABLE_MS) return latest.drawn;
    return html`<section class="card"><h2>${title}</h2><p class="empty">Counting…</p></section>`;
  }
}
