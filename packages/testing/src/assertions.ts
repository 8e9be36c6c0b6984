import { AssertionError } from 'node:assert';
import { inspect } from 'node:util';
import { checkKeys, contains, formatDuration, type OperationRecord, parseWhen, timeOf, type When } from '@operant/core';

const SHOWN = 20;

const WORDS = {
  scheduled: { wanted: 'to be scheduled', instead: 'Scheduled instead:', nothing: 'Nothing is scheduled.' },
  ran: { wanted: 'to have run', instead: 'These ran instead:', nothing: 'Nothing has run.' },
};

export interface Expectation<Payload = unknown> {
  /** An object matches a payload that has at least its fields. */
  payload?: Payload extends object ? Partial<Payload> : Payload;
  key?: string | number;
  /** A time, or a delay from the test's present. */
  at?: When;
  /** Exactly this many. Default: one or more. */
  count?: number;
}

/** Gives the records that match. If they are not as many as expected, throws with what there is instead. */
export function assertAmong(
  records: OperationRecord[],
  name: string,
  expected: Expectation,
  now: number,
  kind: keyof typeof WORDS = 'scheduled',
): OperationRecord[] {
  checkKeys('An expectation', expected, ['payload', 'key', 'at', 'count']);
  const at = expected.at === undefined ? undefined : timeOf(parseWhen('at', expected.at), now);
  const found = records.filter(
    (record) =>
      record.name === name &&
      (expected.payload === undefined || contains(record.payload, expected.payload)) &&
      (expected.key === undefined || record.key === String(expected.key)) &&
      (at === undefined || record.shouldRunAt.getTime() === at),
  );
  if (expected.count === undefined ? found.length > 0 : found.length === expected.count) return found;

  const describe = (title: string, payload: unknown, time: number | undefined): string =>
    [title, payload !== undefined && inspect(payload, { breakLength: Infinity }), time !== undefined && due(time - now)]
      .filter(Boolean)
      .join(' ');
  const lines = records
    .slice(0, SHOWN)
    .map(
      (record) =>
        `  ${describe(record.name, record.payload, kind === 'ran' ? undefined : record.shouldRunAt.getTime())}`,
    );
  if (records.length > SHOWN) lines.push(`  and ${records.length - SHOWN} more`);
  const wanted = `Expected ${expected.count ?? 'at least 1'} of ${describe(name, expected.payload, at)} ${WORDS[kind].wanted}, but found ${found.length}.`;
  throw new AssertionError({
    message: [wanted, WORDS[kind][lines.length > 0 ? 'instead' : 'nothing'], ...lines].join('\n'),
  });
}

function due(ahead: number): string {
  return ahead > 0 ? `due in ${formatDuration(ahead)}` : 'due now';
}
