import { createHash } from 'node:crypto';
import { formatDuration, type Status } from '@operant/core';
import { html, raw } from 'hono/html';
import { VERBS, type Verb } from './actions.ts';
import type { Html } from './html.ts';
import { SCRIPT } from './script.ts';
import { STYLES } from './styles.ts';
import { link, number, type Page, type View } from './view.ts';

const SECTIONS = ['Overview', 'Upcoming', 'Operations', 'Failures', 'Queues', 'Schedules', 'Limits'];
/** A crontab's Operator has no lease between its passes. */
const RECENT_PASS_MS = 90_000;

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

export const SECURITY_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': `default-src 'none'; style-src ${hashOf(STYLES)}; script-src ${hashOf(SCRIPT)}; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
  'cache-control': 'no-store',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

export function layout({ title, section, body, live = true }: Page, view: View | undefined): Html {
  const tab = (name: string): Html =>
    html`<a href="${link({ view: name.toLowerCase() })}" aria-current="${name === section && 'page'}">${name}</a>`;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · Operant</title>
<link rel="icon" href="data:,">
<style>${raw(STYLES)}</style>
</head>
<body>
<a class="skip" href="#main">Skip to the content</a>
<header><strong>Operant</strong><nav aria-label="Sections">${SECTIONS.map(tab)}</nav><span id="pulse" role="status">${view?.readOnly && 'Read-only'}</span></header>
<main id="main" data-live="${String(live)}">${view && alerts(view.status)}<h1>${title}</h1>${view && outcome(view.query)}${body}</main>
<script>${raw(SCRIPT)}</script>
</body>
</html>`;
}

/** On every page, since nothing runs while either holds. */
function alerts({ now, operators, lastPassAt, nextDueAt, queues }: Status): Html[] {
  const sincePass = lastPassAt ? Number(now) - Number(lastPassAt) : Infinity;
  const overdue = nextDueAt ? Number(now) - Number(nextDueAt) : 0;
  const alert = (headline: string, detail: string, command: string): Html =>
    html`<p class="alert" role="alert"><strong>${headline}</strong> ${detail} Start one with <code>${command}</code></p>`;
  const stopped = operators.length === 0 && (sincePass > RECENT_PASS_MS || overdue > 0);
  const unserved = queues.filter(({ workers, paused, counts }) => workers === 0 && !paused && counts.queued > 0);
  return [
    ...(stopped
      ? [
          alert(
            'No Operator is running.',
            overdue > 0 ? `Work has been due for ${formatDuration(overdue)}.` : 'Nothing will be queued.',
            'operant operator',
          ),
        ]
      : []),
    ...unserved
      .slice(0, 3)
      .map(({ name, counts }) =>
        alert(
          `No worker serves the queue ${name}.`,
          `It has ${number(counts.queued)} queued.`,
          `operant worker --queues ${name}`,
        ),
      ),
  ];
}

function outcome(query: URLSearchParams): Html | false {
  const [verb, count] = [query.get('did') ?? '', Number(query.get('count'))];
  if (!Object.hasOwn(VERBS, verb)) return false;
  const text =
    count > 0
      ? `${VERBS[verb as Verb].done}: ${number(count)} operation${count === 1 ? '' : 's'}.`
      : 'Nothing changed: it no longer applied.';
  return html`<p class="notice" role="status">${text}</p>`;
}
