import { formatDuration, maskText, type OperationRecord, type Status } from '@operant/core';
import { html } from 'hono/html';
import { showMasked } from '../masking.ts';
import { ago, badge, type Column, link } from '../view.ts';

type Columns = Column<OperationRecord>[];

export function firstLine(text: string | undefined): string {
  return (text ?? '').split('\n', 1)[0]?.slice(0, 200) ?? '';
}

/** The columns answer what a reader of that state wants to know. */
export function columnsOf(state: string | undefined, status: Status): Columns {
  const value = (title: string, field: 'payload' | 'result' | 'progress'): Columns[number] => [
    title,
    (record) => (record[field] === undefined ? '' : showMasked(record[field], true).slice(0, 200)),
    'wide mono',
  ];
  const text = (title: string, of: (record: OperationRecord) => string | undefined): Columns[number] => [
    title,
    (record) => maskText(firstLine(of(record))),
    'wide',
  ];
  const time = (title: string, of: (record: OperationRecord) => Date | null): Columns[number] => [
    title,
    (record) => ago(of(record), status),
    'number',
  ];
  const span = (title: string, end: (record: OperationRecord) => Date | null): Columns[number] => [
    title,
    (record) => formatDuration(Math.max(0, Number(end(record)) - Number(record.startedAt))),
    'number',
  ];
  const workerOf = ({ id }: OperationRecord): string => {
    const worker = status.workers.find(({ running }) => running.includes(id));
    return worker ? `${worker.host} ${worker.pid}` : '–';
  };
  const attempts: Columns[number] = ['Attempts', (record) => record.attempts, 'number'];
  const due = time('Due', (record) => record.shouldRunAt);
  const ended = time('Ended', (record) => record.finishedAt);
  const byState = new Map<string | undefined, Columns>([
    ['scheduled', [value('Payload', 'payload'), attempts, due]],
    [
      'waiting',
      [text('For', (record) => record.reason ?? undefined), ['Group', (record) => firstLine(record.group ?? '')], due],
    ],
    ['held', [value('Payload', 'payload'), due]],
    [
      'queued',
      [
        value('Payload', 'payload'),
        ['Priority', (record) => record.priority, 'number'],
        time('Queued', (record) => record.queuedAt),
      ],
    ],
    ['running', [['Worker', workerOf], value('Progress', 'progress'), attempts, span('Elapsed', () => status.now)]],
    ['finished', [value('Result', 'result'), span('Took', (record) => record.finishedAt), ended]],
    ['failed', [text('Last error', (record) => record.errors.at(-1)?.message), attempts, ended]],
    ['canceled', [text('Reason', (record) => record.reason ?? undefined), ended]],
  ]);
  const mixed: Columns = [
    ['State', (record) => badge(record.state)],
    value('Payload', 'payload'),
    time('Due or ended', (record) => record.finishedAt ?? record.shouldRunAt),
  ];
  return [
    [
      'Operation',
      ({ id, name }) => html`<a href="${link({ view: 'operation', id })}">${name}</a><small class="mono">${id}</small>`,
    ],
    ['Queue', (record) => record.queue],
    ...(byState.get(state) ?? mixed),
  ];
}
