import { referenceTo } from '@operant/core';
import { html } from 'hono/html';
import type { Summary } from '../reads/summary.ts';
import type { Html, View } from '../view.ts';
import { badge, duration, time, withLocalTimes } from './format.ts';
import { idFor, operationLink } from './links.ts';
import { table } from './table.ts';

export function stateBadge({ state, isRetrying }: Pick<Summary, 'state' | 'isRetrying'>): Html {
  return isRetrying && state !== 'held'
    ? badge('retrying', state === 'running' ? 'running again' : 'retrying')
    : badge(state);
}

export function operationTable(
  view: View,
  name: string,
  items: readonly Summary[],
  ifEmpty: string,
  canTick = false,
): Html {
  const tick = (item: Summary): Html =>
    html`<input type="checkbox" id="${idFor('tick', name, item.position)}" data-tick="${referenceTo(item)}" aria-label="Select ${item.id}" autocomplete="off">`;
  return table({
    name,
    items,
    keyOf: ({ position }) => position,
    ifEmpty,
    columns: [
      canTick && ['Select', tick, 'tick'],
      [
        'Operation',
        ({ id, name: own }) => html`${operationLink(id, own)} <span class="under mono soft">${id}</span>`,
        'name',
      ],
      ['State', (item) => html`${stateBadge(item)}${item.owesUndos && badge('failed', 'not undone')}`],
      [
        'Details',
        ({ state, remark, key, payload }) =>
          html`<span>${state === 'failed' ? remark : withLocalTimes(remark, view)}</span> <span class="under mono soft">${[key, payload].filter(Boolean).join(' · ')}</span>`,
        'wide',
      ],
      ['Attempts', ({ attempts }) => attempts, 'number'],
      [
        'Ran for',
        ({ state, startedAt, finishedAt }) =>
          duration(startedAt && (finishedAt || state === 'running') ? (finishedAt ?? view.now) - startedAt : null),
        'number',
      ],
      ['Ended, or due', ({ finishedAt, shouldRunAt }) => time(finishedAt ?? shouldRunAt, view), 'number stacked'],
    ],
  });
}
