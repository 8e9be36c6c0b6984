import type { html } from 'hono/html';

/** Markup in which every interpolated value has been escaped. */
export type Html = ReturnType<typeof html>;
