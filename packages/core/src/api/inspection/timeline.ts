import { sortBy } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import { decode } from '../../base/values/codec.ts';
import type { Item } from '../../commit/value-list.ts';
import { withValues } from '../../commit/value-list.ts';
import type { Message } from '../../features/messages/index.ts';
import { readInbox } from '../../features/messages/index.ts';
import type { JournalEvent } from '../../features/steps/index.ts';
import { isKind, orderOf, readJournal } from '../../features/steps/index.ts';
import type { Row } from '../../model/row.ts';
import { hasEnded } from '../../model/row.ts';
import type { StoreAccess } from '../../ports/store-access.ts';

/** One thing that an operation's runs did or waited for, or a message that was sent to it. */
export interface TimelineEntry {
  readonly kind: 'step' | 'sleep' | 'receive' | 'message' | 'call' | 'undo';
  readonly name: string;
  /**
   * A step is `done`, `threw` or `undone`, and an undo is `done` or `given up`. A message is `unread` or `received`.
   * The others are `waiting` and then `done`, or for a receive `timed out`, or `abandoned` if the operation ended first.
   */
  readonly status:
    | 'done'
    | 'threw'
    | 'undone'
    | 'given up'
    | 'unread'
    | 'received'
    | 'waiting'
    | 'timed out'
    | 'abandoned';
  /** Null for a step that Operant 0.1 stored. */
  readonly startedAt: Date | null;
  readonly endedAt: Date | null;
  /** The end of a sleep, or the timeout of a receive. */
  readonly until?: Date;
  /** A step's result, a message's value, or the error of a step or an undo. */
  readonly value?: unknown;
  /** For a call, the class of its children and their number. */
  readonly children?: { readonly name: string; readonly count: number };
}

type OpenEntry = { -readonly [Field in keyof TimelineEntry]: TimelineEntry[Field] };

/** An entry, with the item that holds its value. */
interface Line extends Item<unknown> {
  readonly entry: OpenEntry;
}

/** Without `withLongValues`, an entry has `isLong` in the place of a value that is stored apart. */
export async function* timelineOf(
  access: StoreAccess,
  row: Row,
  withLongValues = true,
): AsyncGenerator<TimelineEntry, void> {
  const [events, messages] = await Promise.all([readJournal(access, row), readInbox(access, row)]);
  const lines = inOrder(linesOfJournal(sortBy(events, [orderOf])), linesOfInbox(messages, events));
  for (const { entry } of hasEnded(row.state) ? lines : [])
    if (entry.status === 'waiting')
      Object.assign(entry, { status: 'abandoned', endedAt: dateOf(row.finishedAt ?? undefined) });
  const unread = (line: Line): Line => ({ ...line, value: '', entry: Object.assign(line.entry, { isLong: true }) });
  const wanted = lines.map((line) => (withLongValues || typeof line.value === 'string' ? line : unread(line)));
  for await (const [{ entry }, value] of withValues(access, wanted))
    yield value === '' ? entry : { ...entry, value: decode(value) };
}

function linesOfJournal(events: readonly JournalEvent[]): Line[] {
  const lines: Line[] = [];
  /** The latest entry for each kind, name and number, which a later event ends. */
  const latest = new Map<string, OpenEntry>();
  for (const event of events) {
    const { name, details } = event;
    const keyOf = (kind: TimelineEntry['kind']): string =>
      `${kind}\t${'number' in details ? details.number : ''}\t${name}`;
    const at = dateOf(details.at);
    const add = (
      kind: TimelineEntry['kind'],
      status: TimelineEntry['status'],
      more: Partial<TimelineEntry> = {},
    ): void => {
      const startedAt = 'startedAt' in details ? dateOf(details.startedAt) : at;
      const until = 'until' in details && details.until !== undefined ? { until: new Date(details.until) } : {};
      const entry = { kind, name, status, startedAt, endedAt: status === 'waiting' ? null : at, ...until, ...more };
      latest.set(keyOf(kind), entry);
      lines.push({ ...event, entry });
    };
    const change = (kind: TimelineEntry['kind'], changes: Partial<TimelineEntry>): void =>
      void Object.assign(defined(latest.get(keyOf(kind))), changes);
    switch (details.kind) {
      case undefined:
      case 'step':
        add('step', 'done');
        break;
      case 'threw':
        add('step', 'threw');
        break;
      case 'undone':
        change('step', { status: 'undone' });
        add('undo', 'done');
        break;
      case 'undo given up':
        add('undo', 'given up');
        break;
      case 'sleep':
      case 'receive':
        add(details.kind, 'waiting');
        break;
      case 'call':
        add('call', 'waiting', { children: { name: details.class, count: details.count } });
        break;
      case 'woke':
        change('sleep', { status: 'done', endedAt: at });
        break;
      case 'received':
      case 'timed out':
        change('receive', { status: details.kind === 'received' ? 'done' : details.kind, endedAt: at });
        break;
      case 'outcomes':
        change('call', { status: 'done', endedAt: at });
        break;
      case 'retried':
        change('call', { status: 'waiting', endedAt: null });
        break;
    }
  }
  return lines;
}

/** The messages of a name are received in order, so it is enough to count. */
function linesOfInbox(messages: readonly Message[], events: readonly JournalEvent[]): Line[] {
  const received = new Map<string, number>();
  const count = (name: string, change: number): number =>
    defined(received.set(name, (received.get(name) ?? 0) + change).get(name));
  for (const event of events) if (isKind(event, 'received')) count(event.name, 1);
  return messages.map((message) => {
    const { name, details } = message;
    const at = new Date(details.at);
    return {
      ...message,
      entry: {
        kind: 'message',
        name,
        status: count(name, -1) >= 0 ? 'received' : 'unread',
        startedAt: at,
        endedAt: at,
      },
    };
  });
}

/** Each list keeps its own order. A message goes before the first entry that began after it was sent, or that it ended. */
function inOrder(ofJournal: Line[], ofInbox: Line[]): Line[] {
  const lines: Line[] = [];
  let next = 0;
  for (const line of ofJournal) {
    const isAfterReceive = (): boolean =>
      lines.at(-1)?.entry.kind === 'receive' && ofInbox[next]?.entry.status === 'received';
    const began = Number(line.entry.startedAt);
    while (next < ofInbox.length && Number(ofInbox[next]?.entry.startedAt) < began + Number(isAfterReceive()))
      lines.push(defined(ofInbox[next++]));
    lines.push(line);
  }
  return [...lines, ...ofInbox.slice(next)];
}

function dateOf(time: number | undefined): Date | null {
  return time === undefined ? null : new Date(time);
}
