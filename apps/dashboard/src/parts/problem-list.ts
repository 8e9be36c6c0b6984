import { type Attention, type AttentionKind, maskText } from '@operant/core';
import { html } from 'hono/html';
import { searchFor } from '../reads/search.ts';
import type { Html, View } from '../view.ts';
import { actionButton } from './forms.ts';
import { idFor, link, operationsLink } from './links.ts';

export interface Problem {
  /** Stays the same for as long as the problem lasts. */
  readonly id: string;
  readonly level: 'critical' | 'warning';
  readonly title: string;
  /** What to do about it. */
  readonly advice: Html;
}

/** For the kinds that have a page of their own, the way there. */
const PAGES: Partial<Record<AttentionKind, (item: Attention) => [href: string, text: string]>> = {
  'owed-undo': () => [link({ view: 'failures' }), 'Undo them again by cause'],
  'blocked-group': () => [link({ view: 'limits' }), 'See the groups'],
  retrying: () => [link({ view: 'failures' }), 'See why they are retrying'],
  failed: () => [link({ view: 'failures' }), 'Retry them by cause'],
  'slow-class': ({ subject }) => [link({ view: 'class', name: subject }), 'See since when'],
  'failing-schedule': ({ subject }) => [link({ view: 'schedules', show: 'failing', q: subject }), 'See which'],
  'paused-schedule': ({ subject }) => [link({ view: 'schedules', show: 'paused', q: subject }), 'See which'],
};

/** `remark` is what only the dashboard knows of it. */
export function problemOf({ readOnly }: Pick<View, 'readOnly'>, item: Attention, remark = ''): Problem {
  const { kind, subject, level, message, remedy, count, filter } = item;
  const [href, text] =
    PAGES[kind]?.(item) ??
    (count > 0 && kind !== 'old-transaction'
      ? [operationsLink(searchFor(filter)), count === 1 ? 'See it' : 'See them']
      : []);
  const withCommands = remedy.split('`').map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));
  const resume =
    kind === 'paused-queue' &&
    !readOnly &&
    actionButton(`Resume ${subject}`, { do: 'resumeQueue', queue: subject }, { place: 'warning' });
  const [title = '', ...rest] = maskText(message).split(/(?<=\.) (?=[A-Z\d])/);
  const advice = html`${[...rest, remark].join(' ')} ${withCommands} ${href && html`<a href="${href}">${text}</a>.`} ${resume}`;
  return { id: `${kind} ${subject}`, level, title, advice };
}

/** These are no live regions, since their figures keep changing. The script announces each once, when it appears. */
export function problemList(problems: readonly Problem[]): Html[] {
  return problems.map(
    ({ id, level, title, advice }) =>
      html`<p id="${idFor('problem', id)}" class="problem ${level}"><strong>${title}</strong> <span>${advice}</span></p>`,
  );
}
