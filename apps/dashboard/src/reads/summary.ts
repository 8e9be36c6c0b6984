import {
  decode,
  isRetrying,
  lastErrorOf,
  maskText,
  owesUndos,
  type Row,
  type State,
  toRecord,
  UNREAD,
} from '@operant/core';
import { showMasked } from '../masking.ts';

/** What a list shows of an operation. It is small, whatever the operation holds, and its secrets are masked. */
export interface Summary {
  readonly id: string;
  readonly position: string;
  readonly name: string;
  readonly queue: string;
  readonly state: State;
  readonly isRetrying: boolean;
  readonly owesUndos: boolean;
  /** The first line of its error if it has failed or is retrying, or else its reason. */
  readonly remark: string;
  readonly key: string;
  readonly payload: string;
  readonly attempts: number;
  readonly createdAt: number;
  readonly shouldRunAt: number;
  readonly startedAt: number | null;
  readonly finishedAt: number | null;
}

const LONGEST_TEXT = 200;

export function shorten(text: string, most: number = LONGEST_TEXT): string {
  const line = text.trim().split('\n', 1)[0] ?? '';
  return line.length > most ? `${line.slice(0, most - 1).toWellFormed()}…` : line;
}

export function summarize(row: Row): Summary {
  const { id, position, policy, state, attempts, createdAt, shouldRunAt, startedAt, finishedAt } = row;
  const { reason, key, group } = toRecord({ ...row, result: null, progress: null }, null);
  const error = state === 'failed' || isRetrying(row) ? lastErrorOf(row)?.message : undefined;
  // A part of a text would keep all of it in memory, and a clone does not.
  return structuredClone({
    id,
    position,
    name: policy.name,
    queue: policy.queue,
    state,
    isRetrying: isRetrying(row),
    owesUndos: owesUndos(row),
    remark: shorten(maskText((row.features?.cleanup ? reason : (error ?? reason)) ?? '')),
    key: shorten(key ?? group ?? '', 60),
    payload: previewOf(row.payload),
    attempts,
    createdAt,
    shouldRunAt,
    startedAt,
    finishedAt,
  });
}

function previewOf(payload: string): string {
  if (payload === UNREAD) return '(a long payload)';
  return payload === '' ? '' : shorten(showMasked(decode(payload), true), 120);
}

/** Lower for an operation that someone should look at sooner. */
export function urgencyOf({ state }: Pick<Row, 'state'>, isRetryingNow: boolean): number {
  const order = ['failed', 'canceled', 'retrying', 'held', 'running', 'waiting', 'queued', 'scheduled', 'finished'];
  return order.indexOf(isRetryingNow ? 'retrying' : state);
}
