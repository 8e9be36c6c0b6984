import { createHash } from 'node:crypto';
import { html, raw } from 'hono/html';
import SCRIPT from '../browser/main.ts?text';
import STYLES from '../browser/styles.css?text';
import { link } from './parts/links.ts';
import { type Problem, problemList } from './parts/problem-list.ts';
import { VERSION_HEADER } from './protocol.ts';
import type { Html, Page } from './view.ts';

const SECTIONS = [
  'Overview',
  'Classes',
  'Operations',
  'Failures',
  'Upcoming',
  'Queues',
  'Schedules',
  'Limits',
  'Workers',
];
const PROBLEMS_SHOWN = 3;

/** What surrounds every page. */
export interface Frame {
  readonly readOnly: boolean;
  readonly zone: string;
  readonly problems: readonly Problem[];
  /** Has the script refresh sooner, because a read is still going on. */
  readonly isPartial: boolean;
  /** Set if the address had a local time. The script puts this one in its place, which means the same in every zone. */
  readonly address: string | undefined;
}

const hashOf = (text: string): string => `sha256-${createHash('sha256').update(text).digest('base64')}`;
const VERSION = hashOf(SCRIPT + STYLES);

export const PAGE_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': `default-src 'none'; style-src '${hashOf(STYLES)}'; script-src '${hashOf(SCRIPT)}'; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
  'cache-control': 'no-store',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  [VERSION_HEADER]: VERSION,
};

/** The part that a refresh replaces. */
export function content({ title, body }: Page, { zone, problems, isPartial, address }: Frame): Html {
  const more = problems.length - PROBLEMS_SHOWN;
  return html`<main id="main" tabindex="-1" data-zone="${zone}" data-partial="${String(isPartial)}" data-address="${address}">
<div id="warnings">${problemList(problems.slice(0, PROBLEMS_SHOWN))}${more > 0 && html`<p><a href="${link({ view: 'overview' })}">And ${more} more on the overview</a></p>`}</div>
<h1 id="title">${title}</h1>
<div id="content">${body}</div>
<p id="zone" class="soft small">Times are in ${zone}.</p>
</main>`;
}

export function wholePage(page: Page, frame: Frame): Html {
  const tab = (name: string): Html =>
    html`<a href="${link({ view: name.toLowerCase() })}" aria-current="${name === page.section ? 'page' : 'false'}">${name}</a>`;
  return html`<!doctype html>
<html lang="en" data-version="${VERSION}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${page.title} · Operant</title>
<link rel="icon" href="data:,">
<style>${raw(STYLES)}</style>
</head>
<body>
<header>
<a class="skip" href="#main">Skip to the content</a>
<strong>Operant</strong>
<nav aria-label="Sections">${SECTIONS.map(tab)}</nav>
<span class="mode">${frame.readOnly && html`<span class="badge">Read-only</span>`}<span id="pulse"></span></span>
</header>
${content(page, frame)}
<footer id="messages">
<p id="stale" role="alert"></p>
<p id="notice" role="status"></p>
<p id="announcer" class="unseen" role="status"></p>
<noscript><p>Without JavaScript, this page neither updates nor acts.</p></noscript>
</footer>
<script>${raw(SCRIPT)}</script>
</body>
</html>`;
}
