import { hasEnded, maskText, type Row, SECOND, type TimelineEntry } from '@operant/core';
import { html } from 'hono/html';
import type { Relatives } from '../reads/relations.ts';
import type { Reading } from '../reads/shared-reads.ts';
import { shorten } from '../reads/summary.ts';
import type { Html, View } from '../view.ts';
import { count, duration, freshness, number } from './format.ts';
import { idFor, link, operationLink } from './links.ts';
import { card, table } from './table.ts';

export interface JournalLine extends Omit<TimelineEntry, 'value'> {
  showValue(): string;
}

interface Span {
  readonly key: string;
  readonly label: unknown;
  readonly tone: string;
  readonly from: number;
  /** Undefined while it goes on. */
  readonly to: number | undefined;
  readonly isWork: boolean;
  note(): string;
}

const SHOWN = 100;
const KINDS = {
  step: 'Step',
  sleep: 'Sleep',
  receive: 'Wait for',
  message: 'Message',
  call: 'Call',
  undo: 'Undo',
  rewind: 'Rewind to',
} as const;
const TONES: Readonly<Record<TimelineEntry['status'], string>> = {
  begun: 'running',
  done: 'finished',
  'handed over': 'finished',
  received: 'finished',
  threw: 'failed',
  'given up': 'failed',
  undone: 'canceled',
  abandoned: 'canceled',
  unread: 'held',
  waiting: 'waiting',
  'timed out': 'retrying',
};

/** An operation's waits, attempts, steps, messages, undos and children, along one axis of time. */
export function waterfall(
  view: View,
  row: Row,
  journal: Reading<JournalLine[]>,
  children: Relatives | undefined,
): Html {
  const { query, local, now } = view;
  const all = [
    ...attemptsOf(row, now, journal.value ?? []),
    ...spansOfJournal(view, row, journal.value ?? []),
    ...spansOfChildren(children),
  ].sort((a, b) => a.from - b.from);
  const start = Math.max(0, Math.min(Math.trunc(Number(query.get('start') ?? Infinity)) || 0, all.length - SHOWN));
  const spans = all.slice(start, start + SHOWN);
  const { placeOf, isShortened } = scaleOf(spans, now);
  const bar = ({ tone, from, to }: Span): Html => {
    const [left, right] = [placeOf(from), placeOf(to ?? Math.max(now, from))];
    return html`<svg class="span ${tone} ${to === undefined && 'open'}" width="100%" height="14" aria-hidden="true"><rect rx="2" height="14" x="${left.toFixed(2)}%" width="${Math.max(right - left, 0.8).toFixed(2)}%"></rect></svg>`;
  };
  const list = table({
    name: 'Waterfall',
    items: spans,
    keyOf: ({ key }) => key,
    ifEmpty: '',
    columns: [
      ['What', ({ label, note }) => html`<span>${label}</span> <span class="under soft">${note()}</span>`, 'name what'],
      ['Began', ({ from }) => local.stamp(from), 'number'],
      ['Took', ({ from, to }) => (to === undefined ? `${duration(now - from)} so far` : duration(to - from)), 'number'],
      ['Timeline', bar, 'wide timeline'],
    ],
  });
  const page = (first: number, text: string): Html =>
    html`<a id="${idFor('waterfall', text)}" href="${link({ view: 'operation', id: row.id, start: first })}">${text}</a>`;
  const notes = [
    all.length > SHOWN && `${number(start + 1)} to ${number(start + spans.length)} of ${number(all.length)}.`,
    isShortened && 'Long waits are drawn shorter than they were.',
    !!children &&
      children.total > children.mostUrgent.length &&
      `Of its ${count(children.total, 'child', 'children')}, ${children.mostUrgent.length} are drawn.`,
  ];
  const foot = html`<div class="bar pages"><span class="soft small">${notes.filter(Boolean).join(' ')}</span>${start > 0 && page(Math.max(start - SHOWN, 0), '← Earlier')}${start + SHOWN < all.length && page(start + SHOWN, 'Later →')}</div>`;
  return card('waterfall', 'Waterfall', html`${list}${foot}`, freshness(journal));
}

/**
 * The store has the times of each attempt that threw, and of the latest. The attempts that ended in a suspension show as
 * their steps, so a wait before such an attempt is drawn up to its first step.
 */
function attemptsOf(row: Row, now: number, journal: readonly JournalLine[]): Span[] {
  const hasJournal = journal.length > 0;
  const isCleanedUp = !!row.features?.cleanup || journal.some(({ kind }) => kind === 'undo');
  const { state, attempts, createdAt, shouldRunAt, startedAt, finishedAt } = row;
  const spans: Span[] = [];
  const add = (key: string, label: string, tone: string, from: number, to: number | undefined, note = ''): void =>
    void spans.push({ key, label, tone, from, to, isWork: key.startsWith('attempt'), note: () => note });
  let [cursor, lastDrawn] = [createdAt, 0];
  /** What the wait after the latest error was. */
  let afterError = 'Backoff';
  const waitUntil = (attempt: number, until: number | undefined, dueAt?: number): void => {
    if (isCleanedUp && attempt > lastDrawn + 1) {
      const note = `Earlier attempts (${attempt - lastDrawn - 1}), and the waits between them, are not stored one by one.`;
      add('cleanup', lastDrawn > 0 ? 'Cleanup' : 'Earlier attempts', 'retrying', cursor, until, note);
      return;
    }
    if (attempt !== lastDrawn + 1 && hasJournal) {
      const next = journal.find((line) => Number(line.startedAt) >= cursor)?.startedAt;
      if (next)
        add(`before ${lastDrawn + 1}`, lastDrawn === 0 ? 'Waiting' : afterError, 'scheduled', cursor, Number(next));
      return;
    }
    const end = until ?? now;
    const due = Math.min(Math.max(dueAt ?? end, cursor), end);
    const first = lastDrawn === 0 ? (row.features?.after ? 'Waiting for dependencies' : 'Waiting') : afterError;
    if (due > cursor)
      add(
        `before ${attempt}`,
        dueAt !== undefined && first === 'Waiting' ? 'Scheduled' : first,
        'scheduled',
        cursor,
        due < end ? due : until,
      );
    if (due < end) add(`due ${attempt}`, 'Due, and waiting to start', 'queued', due, until);
  };
  for (const [index, error] of row.errors.entries()) {
    const [message, number] = [shorten(maskText(error.message)), row.errorCount - row.errors.length + index];
    if (error.startedAt === undefined) add(`error ${number}`, 'Error', 'failed', error.at, error.at, message);
    else {
      waitUntil(error.attempt, error.startedAt);
      add(`attempt ${error.attempt}`, `Attempt ${error.attempt}`, 'failed', error.startedAt, error.at, message);
    }
    [cursor, lastDrawn] = [error.at, error.attempt];
    // A cleanup follows a final error by itself.
    const isCleanupNext = error === row.errors.at(-1) && (!!row.features?.cleanup || state === 'failed');
    afterError = !error.isFinal
      ? 'Backoff'
      : isCleanupNext
        ? 'Waiting for its cleanup'
        : 'Failed, until it was retried by hand';
  }
  const isLatestKnown = startedAt !== null && attempts > lastDrawn && (state === 'running' || hasEnded(state));
  // One that was canceled while it waited has the start of an attempt whose end is not stored.
  if (isLatestKnown && !(state === 'canceled' && hasJournal)) {
    waitUntil(attempts, startedAt, shouldRunAt);
    add(
      `attempt ${attempts}`,
      isCleanedUp && state !== 'finished' ? 'Latest attempt of the cleanup' : `Attempt ${attempts}`,
      state,
      startedAt,
      finishedAt ?? undefined,
    );
  } else if (!hasEnded(state) || attempts === 0) waitUntil(attempts + 1, finishedAt ?? undefined, shouldRunAt);
  if (state === 'canceled' && finishedAt !== null) add('canceled', 'Canceled', state, finishedAt, finishedAt);
  return [
    { key: 'created', label: 'Created', tone: 'plain', from: createdAt, to: createdAt, isWork: false, note: () => '' },
    ...spans,
  ];
}

function spansOfJournal({ local }: View, { createdAt, state }: Row, lines: readonly JournalLine[]): Span[] {
  const seen = new Map<string, number>();
  return lines.map(({ kind, name, status, startedAt, endedAt, until, children, showValue }) => {
    const ordinal = (seen.get(`${kind} ${name}`) ?? 0) + 1;
    seen.set(`${kind} ${name}`, ordinal);
    const from = Number(startedAt ?? createdAt);
    const details = [
      status,
      until && status === 'waiting' && `until ${local.stamp(Number(until))}`,
      children && `${number(children.count)} × ${children.name}`,
    ];
    return {
      key: `${kind} ${ordinal} ${name}`,
      label: html`${KINDS[kind]} <b>${name}</b>`,
      tone: status === 'done' && ['sleep', 'receive', 'call'].includes(kind) ? 'waiting' : TONES[status],
      from,
      to: status === 'waiting' || (status === 'begun' && state === 'running') ? undefined : Number(endedAt ?? from),
      isWork: kind === 'step' || kind === 'undo',
      note: () => [...details, showValue()].filter(Boolean).join(' · '),
    };
  });
}

function spansOfChildren(children: Relatives | undefined): Span[] {
  return (children?.mostUrgent ?? []).map(({ id, name, state, isRetrying, remark, createdAt, finishedAt }) => ({
    key: `child ${id}`,
    label: html`Child ${operationLink(id, name)}`,
    tone: isRetrying ? 'retrying' : state,
    from: createdAt,
    to: finishedAt ?? undefined,
    isWork: false,
    note: () => [isRetrying ? 'retrying' : state, remark].filter(Boolean).join(' · '),
  }));
}

/** Beside a sleep of three days, no step could be seen. So no gap between two edges is drawn longer than thrice the longest work. */
function scaleOf(spans: readonly Span[], now: number): { placeOf(time: number): number; isShortened: boolean } {
  const endOf = ({ from, to }: Span): number => to ?? Math.max(now, from);
  const longest = Math.max(
    SECOND,
    ...spans.filter(({ isWork }) => isWork).map((span) => (endOf(span) - span.from) * 3),
  );
  const edges = [...new Set(spans.flatMap((span) => [span.from, endOf(span)]))].sort((a, b) => a - b);
  const places = new Map<number, number>();
  let total = 0;
  for (const [index, edge] of edges.entries()) {
    total += Math.min(edge - (edges[index - 1] ?? edge), longest);
    places.set(edge, total);
  }
  return {
    placeOf: (time) => ((places.get(time) ?? 0) / (total || 1)) * 99,
    isShortened: total < (edges.at(-1) ?? 0) - (edges[0] ?? 0),
  };
}
