import type { StoreClient } from '../store/client.ts';
import type { Entry } from '../store/contract.ts';
import { putEntry } from '../store/writes.ts';
import { MINUTE } from '../time/duration.ts';

/** An Operator that a crontab starts has no lease between its passes. It counts as present for this long after one. */
export const RECENT_PASS_MS = 5 * MINUTE;

const PASS = 'pass';
const LAST = 'last';

interface PassData {
  /** Made by `operant queue` or `operator.queue()`, and not by an Operator that keeps running. */
  readonly once: boolean;
}

export async function notePass(client: StoreClient, once: boolean): Promise<void> {
  await client.commit([putEntry({ kind: PASS, key: LAST, at: client.clock.now(), data: { once } }, 'any')]);
}

export async function lastPass(client: StoreClient): Promise<Entry<PassData> | undefined> {
  return (await client.store.entries(PASS, [LAST]))[0] as Entry<PassData> | undefined;
}
