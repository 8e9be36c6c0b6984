import { createDashboard } from 'operant/dashboard';
import { expect } from 'vitest';

const ENTITIES = { amp: '&', lt: '<', gt: '>', quot: '"', '#39': "'" };
const unescaped = (html) => html.replace(/&(amp|lt|gt|quot|#39);/g, (_, name) => ENTITIES[name]);
const textOf = (html) =>
  unescaped(html.replace(/<[^>]*>/g, ' '))
    .replace(/\s+/g, ' ')
    .trim();

/** Uses a dashboard as its script does, with no browser. A query begins with `?`. */
export function clientOf(app, { zone = 'UTC', ...options } = {}) {
  const dashboard = createDashboard(app, { authenticate: () => true, ...options });
  const ask = (query, method, headers = {}) =>
    dashboard.fetch(
      new Request(`http://localhost/admin/jobs${query}`, { method, headers: { 'operant-zone': zone, ...headers } }),
    );
  const get = async (query) => {
    let html;
    const read = async () => {
      html = await (await ask(query, 'GET', { 'operant-refresh': 'fresh' })).text();
      return html;
    };
    await expect.poll(read).not.toMatch(/data-partial="true"|>Counting…<|>As of /);
    const links = [...html.matchAll(/<a [^>]*?href="([^"]*)"(?: aria-label="([^"]*)")?[^>]*>(.*?)<\/a>/gs)].map(
      ([, href, label, text]) => ({
        href: unescaped(href),
        text: label ? unescaped(label) : textOf(text),
      }),
    );
    return {
      html,
      text: textOf(html),
      links,
      linkTo: (pattern) => links.find(({ text }) => pattern.test(text))?.href,
      /** The ids of the operations in its tables. */
      ids: [
        ...html.matchAll(/<span class="under mono soft">([^<]*)<\/span><\/td><td class="" data-title="State"/g),
      ].map(([, id]) => id),
    };
  };
  const post = async (query) => (await ask(query, 'POST')).json();
  /** Chooses a bulk action. Resolves to the confirmation, and a way to give it. */
  const select = async (verb, search) => {
    const { goTo } = await post(`?do=select&verb=${verb}&${search.replace('?view=operations&', '')}`);
    return {
      ...(await get(goTo)),
      goTo,
      confirm: (more = '') => post(goTo.replace('view=confirmation', 'do=confirm') + more),
    };
  };
  return { ask, get, post, select };
}
