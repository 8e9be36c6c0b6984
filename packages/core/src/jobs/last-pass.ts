import { MINUTE } from '../base/time/duration.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Entry } from '../ports/store.ts';
import { putEntry } from '../ports/writes.ts';

/** An Operator that a crontab starts has no lease between its passes. It counts as present for this long after one. */
export const RECENT_PASS_MS = 5 * MINUTE;

const PASS = 'pass';
const LAST = 'last';

interface PassData {
  /** Made by `operant queue` or `operator.queue()`, and not by an Operator that keeps running. */
  readonly once: boolean;
}

export async function notePass(store: StoreGateway, once: boolean): Promise<void> {
  await store.commit([putEntry({ kind: PASS, key: LAST, at: store.clock.now(), data: { once } }, 'any')]);
}

export async function lastPass(store: StoreGateway): Promise<Entry<PassData> | undefined> {
  return (await store.driver.entries(PASS, [LAST]))[0] as Entry<PassData> | undefined;
}
