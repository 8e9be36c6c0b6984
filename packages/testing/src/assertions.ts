import { AssertionError } from 'node:assert';
import { inspect } from 'node:util';
import { checkKeys, contains, formatDuration, type OperationRecord, parseWhen, timeOf, type When } from '@operant/core';

const SHOWN = 20;

export interface Expectation<Payload = unknown> {
  /** An object matches a payload that has at least its fields. */
  payload?: Payload extends object ? Partial<Payload> : Payload;
  key?: string | number;
  /** A time, or a delay from the test's present. */
  at?: When;
  /** Exactly this many. Default: one or more. */
  count?: number;
}

/** Gives the records that match. If they are not as many as expected, throws with what was scheduled instead. */
export function assertAmong(
  pending: OperationRecord[],
  name: string,
  expected: Expectation,
  now: number,
): OperationRecord[] {
  checkKeys('An expectation', expected, ['payload', 'key', 'at', 'count']);
  const at = expected.at === undefined ? undefined : timeOf(parseWhen('at', expected.at), now);
  const found = pending.filter(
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
  const lines = pending
    .slice(0, SHOWN)
    .map((record) => `  ${describe(record.name, record.payload, record.shouldRunAt.getTime())}`);
  if (pending.length > SHOWN) lines.push(`  and ${pending.length - SHOWN} more`);
  const wanted = `Expected ${expected.count ?? 'at least 1'} of ${describe(name, expected.payload, at)} to be scheduled, but found ${found.length}.`;
  throw new AssertionError({
    message: [wanted, lines.length > 0 ? 'Scheduled instead:' : 'Nothing is scheduled.', ...lines].join('\n'),
  });
}

function due(ahead: number): string {
  return ahead > 0 ? `due in ${formatDuration(ahead)}` : 'due now';
}
