import { sortBy } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import { decode } from '../../base/values/codec.ts';
import type { Item } from '../../commit/value-list.ts';
import { withValues } from '../../commit/value-list.ts';
import type { Row } from '../../model/row.ts';
import { hasEnded } from '../../model/row.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import type { JournalEvent } from './journal/events.ts';
import { orderOf, typeOf } from './journal/events.ts';
import { readHistory } from './journal/history.ts';
import { workflowStateOf } from './journal/state.ts';
import type { Message } from './messages/inbox.ts';
import { cursorOf, goesToSuccessor, readInbox, valueIn } from './messages/inbox.ts';

/** One thing that an operation's runs did or waited for, or a message that was sent to it. */
export interface TimelineEntry {
  readonly kind: 'step' | 'sleep' | 'receive' | 'message' | 'call' | 'undo' | 'rewind';
  readonly name: string;
  /**
   * A step is `begun`, `done`, `threw` or `undone`, and an undo is `done` or `given up`. A message is `unread`, `received` or
   * `handed over`. The others are `waiting` and then `done`, or for a receive `timed out`, or `abandoned` if the run went on or ended first.
   */
  readonly status:
    | 'begun'
    | 'done'
    | 'threw'
    | 'undone'
    | 'given up'
    | 'unread'
    | 'received'
    | 'handed over'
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
  /** Gives the value for what is stored. Default: `decode`. */
  readonly parse?: (text: string) => unknown;
}

/** Without `withLongValues`, an entry has `isLong` in the place of a value that is stored apart. */
export async function* timelineOf(
  access: StoreAccess,
  row: Row,
  withLongValues = true,
): AsyncGenerator<TimelineEntry, void> {
  const { events, taken } = await readHistory(access, row);
  const messages = await readInbox(access, row.features?.inbox, cursorOf(row, taken));
  const lines = inOrder(linesOfJournal(sortBy(events, [orderOf])), linesOfInbox(messages, row));
  for (const { entry } of hasEnded(row.state) ? lines : [])
    if (entry.status === 'waiting')
      Object.assign(entry, { status: 'abandoned', endedAt: dateOf(row.finishedAt ?? undefined) });
  const unread = (line: Line): Line => ({ ...line, value: '', entry: Object.assign(line.entry, { isLong: true }) });
  const wanted = lines.map((line) => (withLongValues || typeof line.value === 'string' ? line : unread(line)));
  for await (const [{ entry, parse = decode }, value] of withValues(access, wanted))
    yield value === '' ? entry : { ...entry, value: parse(value) };
}

function linesOfJournal(events: readonly JournalEvent[]): Line[] {
  const lines: Line[] = [];
  /** The latest entry for each kind, name and number, which a later event ends. */
  const latest = new Map<string, OpenEntry>();
  const replaced = new Set<OpenEntry>();
  for (const event of events) {
    const { name, details } = event;
    const keyOf = (kind: TimelineEntry['kind']): string => `${kind}\t${details.number ?? ''}\t${name}`;
    const at = dateOf(details.at);
    const add = (
      kind: TimelineEntry['kind'],
      status: TimelineEntry['status'],
      more: Partial<TimelineEntry> = {},
    ): void => {
      const startedAt = 'startedAt' in details ? dateOf(details.startedAt) : at;
      const until = 'until' in details && details.until !== undefined ? { until: new Date(details.until) } : {};
      const entry = {
        kind,
        name,
        status,
        startedAt,
        endedAt: status === 'waiting' || status === 'begun' ? null : at,
        ...until,
        ...more,
      };
      latest.set(keyOf(kind), entry);
      lines.push({ ...event, entry });
    };
    const change = (kind: TimelineEntry['kind'], changes: Partial<TimelineEntry>): void =>
      void Object.assign(latest.get(keyOf(kind)) ?? {}, changes);
    /** A step's result or error takes the place of the line that says only that it has begun, or that it threw. */
    const addToStep = (status: 'done' | 'threw', isSameTry: boolean): void => {
      const earlier = latest.get(keyOf('step'));
      if (earlier && (earlier.status === 'begun' || isSameTry)) replaced.add(earlier);
      add('step', status);
    };
    switch (details.kind) {
      case 'begun':
        add('step', 'begun');
        break;
      case undefined:
      case 'step':
        addToStep('done', false);
        break;
      case 'failed':
        addToStep('threw', false);
        break;
      case 'threw':
        if (typeOf(event) !== 'step') add(typeOf(event) === 'call' ? 'call' : 'receive', 'threw');
        else addToStep('threw', Number(latest.get(keyOf('step'))?.startedAt) === details.startedAt);
        break;
      case 'undone':
        change(details.of === 'call' ? 'call' : 'step', { status: 'undone' });
        add('undo', 'done');
        break;
      case 'closed':
        change('call', { status: 'abandoned', endedAt: at });
        break;
      case 'rewound':
        add('rewind', 'done');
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
  return lines.filter(({ entry }) => !replaced.has(entry));
}

function linesOfInbox(messages: readonly Message[], row: Row): Line[] {
  const { handedUpTo = 0, passesOnInherited } = workflowStateOf(row);
  return messages.map((message) => {
    const { index, name, details, isRead } = message;
    const at = new Date(details.at);
    const isHanded = index < handedUpTo && goesToSuccessor(details, !!passesOnInherited);
    const status = isRead ? 'received' : isHanded ? 'handed over' : 'unread';
    const parse = (text: string): unknown => decode(valueIn(details, text));
    return { ...message, parse, entry: { kind: 'message', name, status, startedAt: at, endedAt: at } };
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
