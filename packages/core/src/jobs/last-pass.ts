import { DAY, HOUR, SECOND } from '../base/time/duration.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Entry } from '../ports/store.ts';
import { putEntry } from '../ports/writes.ts';

export const PASS = 'pass';
const LAST = 'last';
/** What a late start of the process may add to the time between two passes. */
const SLACK_MS = 10 * SECOND;

interface PassData {
  /** Made by `operant queue` or `operator.queue()`, and not by an Operator that keeps running. */
  readonly once: boolean;
  /** How long after the one before, if that was made so too. */
  readonly gap?: number;
  /** The shorter of the last two gaps, so that one long outage is not taken for the crontab's pace. */
  readonly pace?: number;
}

export async function notePass(store: StoreGateway, once: boolean): Promise<void> {
  const [before, at] = [once ? await lastPass(store) : undefined, store.clock.now()];
  const gap = before?.data.once ? at - before.at : undefined;
  const data: PassData = { once, gap, pace: gap && Math.min(gap, before?.data.gap ?? HOUR, DAY) };
  await store.commit([putEntry({ kind: PASS, key: LAST, at, data }, 'any')]);
}

export async function lastPass(store: StoreGateway): Promise<Entry<PassData> | undefined> {
  return (await store.driver.entries(PASS, [LAST]))[0] as Entry<PassData> | undefined;
}

/** An Operator that a crontab starts has no lease between its passes. It counts as present from its second pass, until it has missed one by far. */
export function isCrontabAlive(pass: Entry<PassData> | undefined, now: number): boolean {
  return !!pass?.data.once && pass.data.pace !== undefined && now - pass.at < 2 * pass.data.pace + SLACK_MS;
}
